#include <stepscope/autograd.hpp>
#include <stepscope/probe.hpp>

#include "engine/compile/graph.h"
#include "engine/memory/roles.h"

namespace stepscope::engine {
namespace {

class Replay {
 public:
  Replay(const Graph& graph, std::span<const Operand> arguments, Tensors captured)
      : graph_{graph}, next_{graph.steps.begin()}, values_(graph.values.size()) {
    for (std::size_t place = 0; place < arguments.size(); ++place) {
      const int value = graph.arguments[place];
      if (value != none) values_[value] = *arguments[place].tensor();
    }
    for (std::size_t index = 0; index < captured.size(); ++index) {
      values_[graph.captured[index]] = std::move(captured[index]);
    }
  }

  Tensors run() {
    run_steps_within(none);
    Tensors results;
    results.reserve(graph_.results.size());
    for (const int value : graph_.results) {
      results.push_back(value == none ? Tensor{} : values_[value]);
    }
    return results;
  }

 private:
  void run_steps_within(int region) {
    while (next_ != graph_.steps.end()) {
      if (next_->region == region) {
        run_step(*next_++);
        continue;
      }
      int inner = next_->region;
      while (inner != none && graph_.regions[inner].parent != region) {
        inner = graph_.regions[inner].parent;
      }
      if (inner == none) return;
      run_region(inner);
    }
  }

  void run_region(int index) {
    const GraphRegion& region = graph_.regions[index];
    if (!region.composite) {
      const Scope span{region.module};
      run_steps_within(index);
      return;
    }
    OperatorScope scope{*region.composite};
    if (wants_detail()) scope.open_span(region.layouts);
    for (const int value : region.graph_inputs) {
      if (values_[value].defined()) note_graph_inputs({&values_[value], 1});
    }
    run_steps_within(index);
  }

  void run_step(const Step& step) {
    std::optional<NoGrad> no_grad;
    if (!step.grad_enabled) no_grad.emplace();
    std::optional<MemoryRoleScope> role;
    if (step.declared_role) role.emplace(*step.declared_role);

    for (const int value : step.inputs) inputs_.push_back(values_[value]);
    // Letting go first allows an operator to reuse the memory of an input.
    for (const int value : step.spent) values_[value] = {};
    Tensors outputs = step.action.run(inputs_);
    inputs_.clear();
    for (std::size_t index = 0; index < step.outputs.size(); ++index) {
      values_[step.outputs[index]] = std::move(outputs[index]);
    }
    for (const int value : step.spent) values_[value] = {};  // Outputs that nothing uses.
  }

  const Graph& graph_;
  std::vector<Step>::const_iterator next_;
  Tensors values_;
  Tensors inputs_;
};

}  // namespace

Tensors replay(const Graph& graph, std::span<const Operand> arguments, Tensors captured) {
  return Replay{graph, arguments, std::move(captured)}.run();
}

}  // namespace stepscope::engine
