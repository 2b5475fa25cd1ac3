// What one call of a function did, in a form that can be improved and run again.
#pragma once

#include <stepscope/ops/elementwise.hpp>

#include <optional>
#include <span>
#include <vector>

#include "engine/core/tracer.h"

namespace stepscope::engine {

// Values and regions are known by their places in the graph's lists.
constexpr int none = -1;

// A tensor handle. Its elements may change in place.
struct Value {
  // That of all arguments and captured tensors, since they could alias one another.
  static constexpr int outside_memory = 0;

  Layout layout;
  int memory = outside_memory;  // Aliases have the same number.
};

struct Step {
  Action action;
  std::vector<int> inputs{};
  std::vector<int> outputs{};
  std::vector<bool> needs_gradient{};  // For each input.
  // The scopes that the function had opened.
  int region = none;
  bool grad_enabled = true;
  std::optional<MemoryRole> declared_role{};
  std::vector<int> spent{};  // The values that nothing needs after this step.
};

// A call of a module or of a composite operator, kept for recordings and error messages.
struct GraphRegion {
  int parent = none;
  stepscope_site module = 0;
  const OperatorName* composite = nullptr;
  Layouts layouts{};
  std::vector<int> graph_inputs{};  // See note_graph_inputs.
};

struct Graph {
  std::vector<Value> values;
  std::vector<Step> steps;
  std::vector<GraphRegion> regions;
  std::vector<int> arguments;  // `none` for a number or an undefined tensor.
  std::vector<int> captured;
  std::vector<int> results;     // `none` for an undefined tensor.
  std::vector<Device> devices;  // Those of its values, each once.
  bool writes_outside = false;

  Layouts layouts_of(std::span<const int> wanted) const {
    Layouts layouts;
    for (const int value : wanted) layouts.push_back(values[value].layout);
    return layouts;
  }
};

// Drops dead work, fuses element-wise chains and works out when each value can be freed.
void optimize(Graph& graph);

// Runs the steps through the ordinary dispatch, so autograd, views and roles work as they do
// eagerly.
Tensors replay(const Graph& graph, std::span<const Operand> arguments, Tensors captured);

}  // namespace stepscope::engine
