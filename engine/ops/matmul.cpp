#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/matmul.hpp>
#include <stepscope/ops/reduction.hpp>
#include <stepscope/ops/view.hpp>

#include "engine/core/dispatch.h"
#include "engine/precision/autocast.h"

namespace stepscope {
namespace engine {
namespace {

Array with_rank(Array array, int rank) {
  while (array.rank() < rank) array = array.seen_as(array.unsqueezed(0));
  return array;
}

// All leading dimensions as one, so that a stack of matrices is one tall matrix.
Shape as_rows(const Shape& shape) {
  return {sizes_between(shape, 0, shape.rank() - 1).numel(), shape.back()};
}

Tensor as_rows(const Tensor& tensor) {
  return tensor.ndim() == 2 ? tensor : reshape(tensor, as_rows(tensor.shape()));
}

// One tall product is faster than a batch of short ones that share their right side.
void multiply(Backend& backend, const Array& left, const Array& right, const Array* bias,
              const Array& output) {
  const std::optional<Layout> tall = left.reshaped(as_rows(left.shape));
  if (right.rank() == 2 && tall) {
    backend.matmul(get_matmul_precision(), left.seen_as(*tall), right, bias,
                   output.seen_as(*output.reshaped(as_rows(output.shape))));
  } else {
    backend.matmul(get_matmul_precision(), with_rank(left, output.rank()),
                   with_rank(right, output.rank()), bias, output);
  }
}

// Both inputs have at least two dimensions.
class Matmul final : public Operator {
 public:
  using Operator::Operator;

  Layouts infer(LayoutSpan inputs) const override {
    expect_one_floating_dtype(inputs);
    const Shape& left = inputs[0].shape;
    const Shape& right = inputs[1].shape;
    std::optional<Shape> shape = broadcast_shapes(sizes_between(left, 0, left.rank() - 2),
                                                  sizes_between(right, 0, right.rank() - 2));
    if (!shape || left.back() != right[right.rank() - 2]) {
      reject("shapes {} and {} cannot be multiplied", left, right);
    }
    shape->push_back(left[left.rank() - 2]);
    shape->push_back(right.back());
    return {Layout::contiguous(inputs[0].dtype, *shape)};
  }

  std::int64_t flops(LayoutSpan inputs, LayoutSpan outputs) const override {
    return 2 * outputs[0].numel() * inputs[0].shape.back();
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    multiply(backend, inputs[0], inputs[1], nullptr, outputs[0]);
  }

  bool saves_input(std::size_t input, Needs needs) const override { return needs[1 - input]; }

  Tensor derivative(const Derivation& at, std::size_t input) const override {
    if (input == 0) return matmul(at.gradient, transpose(at.inputs[1]));
    if (at.input_layouts[1].rank() > 2) return matmul(transpose(at.inputs[0]), at.gradient);
    return matmul(transpose(as_rows(at.inputs[0])), as_rows(at.gradient));
  }
};

// Inputs: the input, the weight, and the bias if there is one.
class Linear final : public Operator {
 public:
  using Operator::Operator;

  Layouts infer(LayoutSpan inputs) const override {
    expect_one_floating_dtype(inputs);
    Shape shape = inputs[0].shape;
    const Shape& weight = inputs[1].shape;
    if (shape.empty() || weight.rank() != 2 || shape.back() != weight[1]) {
      reject("an input of shape {} does not fit a weight of shape {}", shape, weight);
    }
    if (inputs.size() > 2 && inputs[2].shape != Shape{weight[0]}) {
      reject("a bias of shape {} does not fit a weight of shape {}", inputs[2].shape, weight);
    }
    shape.back() = weight[0];
    return {Layout::contiguous(inputs[0].dtype, shape)};
  }

  std::int64_t flops(LayoutSpan inputs, LayoutSpan outputs) const override {
    return 2 * outputs[0].numel() * inputs[0].shape.back();
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    multiply(backend, inputs[0], inputs[1].seen_as(inputs[1].transposed(0, 1)),
             inputs.size() > 2 ? &inputs[2] : nullptr, outputs[0]);
  }

  bool saves_input(std::size_t input, Needs needs) const override {
    return input < 2 && needs[1 - input];
  }

  Tensor derivative(const Derivation& at, std::size_t input) const override {
    if (input == 0) return matmul(at.gradient, at.inputs[1]);
    if (input == 1) return matmul(transpose(as_rows(at.gradient)), as_rows(at.inputs[0]));
    return sum(as_rows(at.gradient), 0);
  }
};

}  // namespace
}  // namespace engine

using engine::autocast_low;

Tensor matmul(const Tensor& left, const Tensor& right) {
  static const engine::OperatorName name{"matmul", STEPSCOPE_ROLE_MATMUL};
  if (left.ndim() > 1 && right.ndim() > 1) {
    return engine::call<engine::Matmul>({autocast_low(left), autocast_low(right)}, name);
  }

  if (left.ndim() == 0 || right.ndim() == 0 ||
      left.size(-1) != right.size(right.ndim() == 1 ? 0 : -2)) {
    engine::fail(name.text(), "shapes {} and {} cannot be multiplied", left.shape(), right.shape());
  }
  if (right.ndim() == 1) return squeeze(matmul(left, unsqueeze(right, 1)), -1);
  return squeeze(matmul(unsqueeze(left, 0), right), -2);
}

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  static const engine::OperatorName name{"linear", STEPSCOPE_ROLE_MATMUL};
  if (!bias.defined()) {
    return engine::call<engine::Linear>({autocast_low(input), autocast_low(weight)}, name);
  }
  return engine::call<engine::Linear>(
      {autocast_low(input), autocast_low(weight), autocast_low(bias)}, name);
}

}  // namespace stepscope
