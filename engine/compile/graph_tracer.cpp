#include "engine/compile/graph_tracer.h"

#include <fmt/format.h>
#include <stepscope/autograd.hpp>

#include <algorithm>
#include <map>
#include <set>

#include "engine/autograd/history.h"
#include "engine/core/tensor_impl.h"
#include "engine/memory/roles.h"

namespace stepscope::engine {
namespace {

// A handle to the same tensor with a reference count of its own. That count tells an argument from
// the same tensor reached through a capture, or through another argument.
Tensor distinct_handle(const Tensor& tensor) {
  return Tensor{std::shared_ptr<TensorImpl>{std::make_shared<Tensor>(tensor), &tensor.impl()}};
}

class GraphTracer final : public Tracer {
 public:
  explicit GraphTracer(Trace& trace) : trace_{trace}, graph_{trace.graph} {}

  Tensors run(const std::function<Tensors(std::span<const Operand>)>& function,
              std::span<const Operand> arguments) {
    Tensors results = call_with_distinct_handles(function, arguments);
    for (const Tensor& result : results) {
      graph_.results.push_back(result.defined() ? value_of(result) : none);
    }
    if (has_escaped_tensor(results)) {
      stop("the function stores a tensor instead of returning it");
    }
    if (!trace_.captures.seal()) stop("the function uses up a tensor that it was not given");
    if (has_hidden_alias(graph_, arguments, trace_.captures.tensors())) stop(hidden_alias_cause);

    for (Tensor& result : results) {  // An argument that is returned gets its usual handle back.
      if (result.defined()) result = Tensor{result.impl().shared_from_this()};
    }
    return results;
  }

  Tensors trace(Action action, std::span<const Tensor> inputs) override try {
    Step step{.region = region_, .grad_enabled = is_grad_enabled()};
    if (current_declared_role() != outer_role_) step.declared_role = current_declared_role();
    for (const Tensor& input : inputs) {
      if (!input.defined()) continue;  // The action will refuse it.
      step.inputs.push_back(value_of(input));
      step.needs_gradient.push_back(needs_history({&input, 1}));
    }
    Tensors outputs = Tracer::trace(action, inputs);
    for (const Tensor& output : outputs) {
      const bool is_alias = !inputs.empty() && &storage_of(output) == &storage_of(inputs.front());
      step.outputs.push_back(add_own_value(output, is_alias ? memory_of(step) : ++memories_));
      if (!inputs.empty()) note_if_transfer(inputs.front(), output);
    }
    graph_.writes_outside |= action.writes_first_input && memory_of(step) == Value::outside_memory;
    step.action = std::move(action);
    graph_.steps.push_back(std::move(step));
    return outputs;
  } catch (...) {
    // The function might catch it, and then what it does next depends on the data.
    note_break("an operator", "threw an exception");
    throw;
  }

  void enter(const Region& region, std::span<const Tensor> inputs) override {
    GraphRegion kept{.parent = region_, .module = region.site, .composite = region.composite};
    if (region.composite) {
      const bool is_outermost = region_ == none || !graph_.regions[region_].composite;
      for (const Tensor& input : inputs) {
        kept.layouts.push_back(layout_of(input));
        if (is_outermost && needs_history(inputs)) kept.graph_inputs.push_back(value_of(input));
      }
    }
    region_ = static_cast<int>(graph_.regions.size());
    graph_.regions.push_back(std::move(kept));
  }

  void leave(std::span<const Tensor>) override { region_ = graph_.regions[region_].parent; }

  void note_layout_read(const Tensor& tensor) override { value_of(tensor); }

  void note_training_mode(const std::shared_ptr<const bool>& flag) override {
    trace_.captures.add(flag);
  }

  void note_break(std::string_view operation, std::string_view cause) override {
    const std::string_view outer = OperatorScope::outermost();
    stop(outer.empty() || outer == operation ? fmt::format("{} {}", operation, cause)
                                             : fmt::format("{}: {} {}", outer, operation, cause));
    active_tracer = nullptr;  // The rest of the call is plain eager code.
  }

 private:
  using Handle = std::weak_ptr<TensorImpl>;

  Tensors call_with_distinct_handles(
      const std::function<Tensors(std::span<const Operand>)>& function,
      std::span<const Operand> arguments) {
    Tensors handles(arguments.size());
    std::vector<Operand> operands{arguments.begin(), arguments.end()};
    graph_.arguments.assign(arguments.size(), none);
    for (std::size_t place = 0; place < arguments.size(); ++place) {
      const Tensor* const tensor = arguments[place].tensor();
      if (!tensor || !tensor->defined()) continue;
      operands[place] = handles[place] = distinct_handle(*tensor);
      graph_.arguments[place] = add_own_value(handles[place], Value::outside_memory);
    }
    const TracerScope traced{this};
    return function(operands);
  }

  int add_value(const Tensor& tensor, int memory) {
    if (std::ranges::count(graph_.devices, tensor.device()) == 0) {
      graph_.devices.push_back(tensor.device());
    }
    graph_.values.push_back({layout_of(tensor), memory});
    return values_[tensor.handle()] = static_cast<int>(graph_.values.size()) - 1;
  }

  int add_own_value(const Tensor& tensor, int memory) {
    own_handles_.push_back(tensor.handle());
    return add_value(tensor, memory);
  }

  // A tensor that the function neither made nor was given is captured.
  int value_of(const Tensor& tensor) {
    if (const auto known = values_.find(tensor.handle()); known != values_.end()) {
      return known->second;
    }
    const TracerScope untraced{nullptr};  // The guard reads its layout.
    trace_.captures.add(tensor);
    return graph_.captured.emplace_back(add_value(tensor, Value::outside_memory));
  }

  int memory_of(const Step& step) const { return graph_.values[step.inputs.front()].memory; }

  void note_if_transfer(const Tensor& input, const Tensor& output) {
    if (input.device() == output.device()) return;
    trace_.device_copies.push_back(fmt::format(
        "{}{} is copied from {} to {}", to_string(input.dtype()), to_string(input.shape()),
        to_string(input.device()), to_string(output.device())));
  }

  // Whether anything but the results still holds a handle that the call made. A graph would not
  // repeat that side effect.
  bool has_escaped_tensor(const Tensors& results) const {
    std::map<Handle, std::int64_t, std::owner_less<>> explained;
    std::set<const TensorImpl*> seen;
    for (const Tensor& result : results) {
      if (!result.defined()) continue;
      ++explained[result.handle()];
      if (seen.insert(&result.impl()).second) ++explained[result.impl().base];
    }
    return std::ranges::any_of(
        own_handles_, [&](const Handle& handle) { return handle.use_count() > explained[handle]; });
  }

  void stop(std::string cause) {
    if (trace_.break_cause.empty()) trace_.break_cause = std::move(cause);
  }

  Trace& trace_;
  Graph& graph_;
  std::map<Handle, int, std::owner_less<>> values_;
  std::vector<Handle> own_handles_;
  int memories_ = Value::outside_memory;
  int region_ = none;
  std::optional<MemoryRole> outer_role_ = current_declared_role();
};

}  // namespace

Tensors trace_call(const std::function<Tensors(std::span<const Operand>)>& function,
                   std::span<const Operand> arguments, Trace& trace) {
  Tensors results = GraphTracer{trace}.run(function, arguments);
  if (!trace.break_cause.empty()) {
    trace.graph = {};
    trace.captures.forget_tensors();
  }
  return results;
}

bool has_hidden_alias(const Graph& graph, std::span<const Operand> arguments,
                      std::span<const Tensor> captured) {
  return graph.writes_outside && std::ranges::any_of(arguments, [&](const Operand& argument) {
           const Tensor* const tensor = argument.tensor();
           return tensor && tensor->defined() &&
                  std::ranges::any_of(captured, [&](const Tensor& other) {
                    return &storage_of(other) == &storage_of(*tensor);
                  });
         });
}

}  // namespace stepscope::engine
