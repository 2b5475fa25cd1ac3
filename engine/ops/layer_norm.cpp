#include <stepscope/creation.hpp>
#include <stepscope/ops/normalization.hpp>
#include <stepscope/ops/reduction.hpp>

#include <algorithm>

#include "engine/core/dispatch.h"
#include "engine/ops/source.h"
#include "engine/precision/autocast.h"

namespace stepscope {
namespace engine {
namespace {

// Inputs: the gradient, input, weight and moments. Outputs: see Backend::layer_norm_grad.
class LayerNormGrad final : public Operator {
 public:
  using Operator::Operator;

  Layouts infer(LayoutSpan inputs) const override {
    return {Layout::contiguous(inputs[1].dtype, inputs[1].shape),
            Layout::contiguous(DType::f32, inputs[1].shape)};
  }

  std::int64_t flops(LayoutSpan inputs, LayoutSpan) const override {
    return 11 * inputs[0].numel();
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    backend.layer_norm_grad(inputs[0], inputs[1], inputs[2], inputs[3], outputs[0], outputs[1]);
  }
};

// Inputs: the input, weight and bias. Outputs: the result and each row's moments.
class LayerNorm final : public Operator {
 public:
  LayerNorm(const OperatorName& name, const Shape& row, double epsilon)
      : Operator{name}, row_{row}, epsilon_{epsilon} {}

  Layouts infer(LayoutSpan inputs) const override {
    // 16-bit inputs may come with f32 weights.
    expect_one_floating_dtype(inputs.first(1));
    expect_one_floating_dtype(inputs.subspan(1, 1));
    expect_one_floating_dtype(inputs.last(1));
    const Shape& shape = inputs[0].shape;
    const int leading = shape.rank() - row_.rank();
    if (row_.empty() || leading < 0 || sizes_between(shape, leading, shape.rank()) != row_) {
      reject("shape {} does not end in the normalized shape {}", shape, row_);
    }
    if (inputs[1].shape != row_ || inputs[2].shape != row_) {
      reject("weight {} and bias {} must have the normalized shape {}", inputs[1].shape,
             inputs[2].shape, row_);
    }
    const std::int64_t rows = shape.numel() / std::max<std::int64_t>(row_.numel(), 1);
    return {Layout::contiguous(inputs[0].dtype, shape), Layout::contiguous(DType::f32, {rows, 2})};
  }

  std::int64_t flops(LayoutSpan inputs, LayoutSpan) const override { return 8 * inputs[0].numel(); }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    backend.layer_norm(inputs[0], inputs[1], inputs[2], epsilon_, outputs[0], outputs[1]);
  }

  bool saves_input(std::size_t input, Needs) const override { return input < 2; }
  bool saves_output(std::size_t output) const override { return output == 1; }

  // Autograd sums the last two over the rows, as for anything that was broadcast.
  Tensors derivatives(const Derivation& at) const override {
    static const OperatorName grad_name{"layer_norm_grad", STEPSCOPE_ROLE_NORMALIZATION};
    Tensors gradients = dispatch(std::make_shared<LayerNormGrad>(grad_name),
                                 Tensors{at.gradient, at.inputs[0], at.inputs[1], at.outputs[1]});
    gradients.push_back(at.gradient);
    return gradients;
  }

 private:
  Shape row_;
  double epsilon_;
};

}  // namespace
}  // namespace engine

Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight,
                  const Tensor& bias, double epsilon) {
  static const engine::OperatorName name{"layer_norm", STEPSCOPE_ROLE_NORMALIZATION};
  const Tensor rows = engine::autocast_f32(input);
  const TensorOptions options = engine::options_like(rows);
  return engine::call<engine::LayerNorm>(
      {rows, weight.defined() ? weight : ones(normalized_shape, options),
       bias.defined() ? bias : zeros(normalized_shape, options)},
      name, normalized_shape, epsilon);
}

}  // namespace stepscope
