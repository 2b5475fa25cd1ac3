// The one way in which operators run.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "engine/core/operator.h"

namespace stepscope::engine {

// Checks the inputs, reports to the probe, allocates the outputs, runs the kernel and extends the
// graph. The outputs go to `device`, or else to that of the inputs.
Tensors dispatch(std::shared_ptr<const Operator> op, std::span<const Tensor> inputs,
                 std::optional<Device> device = {});

// Likewise for an operator whose outputs are its first inputs, as many as its shape rule returns.
// It leaves the graph alone, and returns what a backward operator would name as its origin.
stepscope_origin dispatch_in_place(const Operator& op, std::span<const Tensor> inputs);

// Makes an `Op` from `arguments`, dispatches it and returns its first output.
template <class Op, class... Arguments>
Tensor call(std::initializer_list<Tensor> inputs, Arguments&&... arguments) {
  return std::move(
      dispatch(std::make_shared<Op>(std::forward<Arguments>(arguments)...), inputs).front());
}

// Gives one name, in traces and in errors, to an operator that is composed of others.
class Composite : public OperatorScope {
 public:
  Composite(const OperatorName& name, std::span<const Tensor> inputs);
  Composite(const OperatorName& name, std::initializer_list<Tensor> inputs)
      : Composite{name, std::span{inputs}} {}
  ~Composite();
};

}  // namespace stepscope::engine
