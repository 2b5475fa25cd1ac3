// Makes a graph of a call while that call runs.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/compile/captures.h"
#include "engine/compile/graph.h"

namespace stepscope::engine {

struct Trace {
  Graph graph;  // Empty after a break.
  Captures captures;
  std::string break_cause;                 // Empty if there was none.
  std::vector<std::string> device_copies;  // In words.
};

// Calls the function once, for real, and returns its results. So a break needs no second try.
Tensors trace_call(const std::function<Tensors(std::span<const Operand>)>& function,
                   std::span<const Operand> arguments, Trace& trace);

// Whether the graph changes outside memory while an argument shares some with a captured tensor.
// No guard describes how the two are related, so such a call must run eagerly.
bool has_hidden_alias(const Graph& graph, std::span<const Operand> arguments,
                      std::span<const Tensor> captured);
constexpr const char* hidden_alias_cause =
    "an argument shares memory with a captured tensor, and the function works in place";

}  // namespace stepscope::engine
