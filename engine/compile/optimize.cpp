// The passes over a graph. Each walks it backwards, since a step's fate follows from its users'.
#include <algorithm>
#include <ranges>

#include "engine/compile/formulas.h"
#include "engine/compile/fuse.h"
#include "engine/compile/graph.h"

namespace stepscope::engine {
namespace {

// Longer chains are cut, since their tiles would not stay in cache.
constexpr std::size_t max_chain_length = 48;

void erase_dropped_steps(Graph& graph) {
  std::erase_if(graph.steps, [](const Step& step) { return !step.action.run; });
}

// What is left of a step whose outputs nothing uses.
Step remains_of(const Step& step) {
  if (!step.action.skip) return {};
  const auto run = [skip = step.action.skip](std::span<const Tensor>) {
    skip();
    return Tensors{};
  };
  return {.action = {run}, .region = step.region};
}

void drop_dead_work(Graph& graph) {
  std::vector<bool> is_used(graph.values.size());
  std::vector<bool> is_memory_read(graph.values.size() + 1);
  is_memory_read[Value::outside_memory] = true;
  const auto use = [&](int value) {
    if (value != none) is_used[value] = is_memory_read[graph.values[value].memory] = true;
  };
  std::ranges::for_each(graph.results, use);
  for (Step& step : std::views::reverse(graph.steps)) {
    const bool is_live =
        step.action.writes_first_input
            ? is_memory_read[graph.values[step.inputs.front()].memory]
            : std::ranges::any_of(step.outputs, [&](int value) -> bool { return is_used[value]; });
    if (!is_live) step = remains_of(step);
    std::ranges::for_each(step.inputs, use);
  }
  erase_dropped_steps(graph);
}

// For each step that ends a chain, the chain's steps from the last to the first. A step joins the
// chain of its users if they are all in one, it has that chain's shape, and nothing changes in
// place between it and the end. So only the last step's result is ever seen.
std::vector<std::vector<int>> find_chains(const Graph& graph) {
  constexpr int unused = -2;
  std::vector<int> chain_of_users(graph.values.size(), unused);
  for (const int value : graph.results) {
    if (value != none) chain_of_users[value] = none;
  }
  const auto shape_of = [&](int step) -> const Shape& {
    return graph.values[graph.steps[step].outputs.front()].layout.shape;
  };
  std::vector<std::vector<int>> chains(graph.steps.size());
  auto next_write = static_cast<int>(graph.steps.size());
  for (int index = next_write - 1; index >= 0; --index) {
    const Step& step = graph.steps[index];
    if (step.action.writes_first_input) next_write = index;
    int chain = none;
    if (step.action.op && is_fusible(*step.action.op, graph.layouts_of(step.inputs))) {
      chain = chain_of_users[step.outputs.front()];
      const bool can_join = chain >= 0 && chain < next_write &&
                            shape_of(chain) == shape_of(index) &&
                            chains[chain].size() < max_chain_length;
      if (!can_join) chain = index;
      chains[chain].push_back(index);
    }
    for (const int value : step.inputs) {
      int& users = chain_of_users[value];
      users = users == unused || users == chain ? chain : none;
    }
  }
  return chains;
}

void fuse_chains(Graph& graph) {
  for (const std::vector<int>& chain : find_chains(graph)) {
    if (chain.size() < 2) continue;
    std::vector<const Step*> members;
    for (const int index : std::views::reverse(chain)) members.push_back(&graph.steps[index]);
    std::optional<Step> fused = fuse(graph, members);
    if (!fused) continue;
    for (const int index : chain) graph.steps[index] = {};
    graph.steps[chain.front()] = std::move(*fused);
  }
  erase_dropped_steps(graph);
}

void plan_frees(Graph& graph) {
  std::vector<bool> is_needed(graph.values.size());
  for (const auto* values : {&graph.arguments, &graph.captured, &graph.results}) {
    for (const int value : *values) {
      if (value != none) is_needed[value] = true;
    }
  }
  for (Step& step : std::views::reverse(graph.steps)) {
    for (const auto* values : {&step.outputs, &step.inputs}) {
      for (const int value : *values) {
        if (!is_needed[value]) step.spent.push_back(value);
        is_needed[value] = true;
      }
    }
  }
}

}  // namespace

void optimize(Graph& graph) {
  drop_dead_work(graph);
  fuse_chains(graph);
  plan_frees(graph);
}

}  // namespace stepscope::engine
