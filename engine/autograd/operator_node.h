#pragma once

#include <memory>
#include <span>
#include <utility>

#include "engine/autograd/history.h"
#include "engine/autograd/node.h"
#include "engine/core/tensor_impl.h"

namespace stepscope::engine {

// The derivative of one run of an operator.
class OperatorNode final : public Node {
 public:
  OperatorNode(std::shared_ptr<const Operator> op, std::span<const Tensor> inputs,
               Layouts input_layouts, std::span<const Tensor> outputs, stepscope_origin origin)
      : Node{op->name(), layout_of(outputs.front()), outputs.front().device(),
             gradient_edges(inputs), origin},
        op_{std::move(op)},
        input_layouts_{std::move(input_layouts)} {
    reserve_saved(inputs.size() + outputs.size());
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      save(op_->saves_input(input, Needs{edges()}) ? inputs[input] : Tensor{});
    }
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      save(op_->saves_output(output) ? outputs[output] : Tensor{});
    }
  }

  Tensors backward(Tensor& gradient) override {
    return op_->derivatives({.gradient = gradient,
                             .inputs = saved().first(input_layouts_.size()),
                             .outputs = saved().subspan(input_layouts_.size()),
                             .input_layouts = input_layouts_,
                             .needs = Needs{edges()}});
  }

  // A view of a parameter may be made once and used in every step.
  void release() override {
    if (!op_->is_view()) Node::release();
  }

 private:
  std::shared_ptr<const Operator> op_;
  Layouts input_layouts_;
};

}  // namespace stepscope::engine
