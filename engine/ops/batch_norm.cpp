#include <stepscope/autograd.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/ops/normalization.hpp>
#include <stepscope/ops/reduction.hpp>
#include <stepscope/ops/view.hpp>

#include "engine/core/dispatch.h"
#include "engine/core/tensor_impl.h"
#include "engine/ops/map.h"

namespace stepscope {
namespace engine {
namespace {

Shape all_but_channels(int rank) {
  Shape dims = row_major_order(rank);
  dims.erase(1);
  return dims;
}

// The shape in which one value for each channel broadcasts over the input.
Shape per_channel(const Shape& input) {
  Shape shape = Shape::filled(input.rank(), 1);
  shape[1] = input[1];
  return shape;
}

// Inputs: the input, its mean and 1 / deviation (which have no history), the weight and the bias.
class BatchNorm final : public Operator {
 public:
  BatchNorm(const OperatorName& name, bool uses_batch_statistics)
      : Operator{name}, uses_batch_statistics_{uses_batch_statistics} {}

  Layouts infer(LayoutSpan inputs) const override {
    return {Layout::ordered(inputs[0].dtype, inputs[0].shape, inputs[0].memory_order())};
  }

  std::int64_t flops(LayoutSpan inputs, LayoutSpan) const override { return 4 * inputs[0].numel(); }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    const auto channels = [&](std::size_t input) {
      return inputs[input].seen_as(*inputs[input].reshaped(per_channel(inputs[0].shape)));
    };
    const Array& output = outputs[0];
    backend.map(Function::scaled_difference, Domain::real,
                std::initializer_list<Source>{inputs[0], channels(1), channels(2)}, output);
    backend.map(Function::multiply_add, Domain::real,
                std::initializer_list<Source>{output, channels(3), channels(4)}, output);
  }

  bool saves_input(std::size_t input, Needs) const override { return input < 4; }

  Tensors derivatives(const Derivation& at) const override {
    const Tensor& input = at.inputs[0];
    const auto channels = [&](const Tensor& values) {
      return view(values, per_channel(input.shape()));
    };
    const Shape dims = all_but_channels(input.ndim());
    const Tensor normalized = evaluate(Function::scaled_difference,
                                       {input, channels(at.inputs[1]), channels(at.inputs[2])});
    Tensors gradients(5);
    gradients[3] = sum(normalized * at.gradient, dims);
    gradients[4] = sum(at.gradient, dims);
    if (!at.needs[0]) return gradients;

    // The part of the gradient that only moves the batch's own mean and variance has no effect.
    Tensor absorbed = zeros({}, {.device = input.device()});
    if (uses_batch_statistics_) {
      const std::int64_t count = input.numel() / std::max<std::int64_t>(input.size(1), 1);
      absorbed = evaluate(Function::multiply_add, {normalized, channels(gradients[3] / count),
                                                   channels(gradients[4] / count)});
    }
    gradients[0] = evaluate(Function::scaled_difference,
                            {at.gradient, absorbed, channels(at.inputs[2] * at.inputs[3])});
    return gradients;
  }

 private:
  bool uses_batch_statistics_;
};

void check_arguments(const Tensor& input, std::initializer_list<Tensor> vectors) {
  expect_one_floating_dtype({&layout_of(input), 1});
  if (input.ndim() < 2) reject("needs [batch, channels, ...], not shape {}", input.shape());
  for (const Tensor& vector : vectors) {
    if (vector.defined() &&
        (vector.shape() != Shape{input.size(1)} || !is_floating(vector.dtype()))) {
      reject("{}{} is not one real number for each channel of shape {}", vector.dtype(),
             vector.shape(), input.shape());
    }
  }
}

struct Moments {
  Tensor mean;
  Tensor variance;
};

Moments measure_batch(const Tensor& input, const Moments& running, double momentum) {
  const NoGrad no_grad;
  const double count = static_cast<double>(input.numel()) / static_cast<double>(input.size(1));
  if (count == 1) {
    reject("training needs more than one value for each channel, not shape {}", input.shape());
  }
  const Tensor wide = to(input, DType::f32);
  const Shape dims = all_but_channels(input.ndim());
  const Tensor centre = mean(wide, dims, true);
  Moments batch{flatten(centre), mean(evaluate(Function::squared_error, {wide, centre}), dims)};
  if (input.numel() == 0) return batch;
  if (running.mean.defined()) running.mean += (batch.mean - running.mean) * momentum;
  if (running.variance.defined()) {
    running.variance += (batch.variance * (count / (count - 1)) - running.variance) * momentum;
  }
  return batch;
}

}  // namespace
}  // namespace engine

Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight, const Tensor& bias, const BatchNormOptions& options) {
  static const engine::OperatorName name{"batch_norm", STEPSCOPE_ROLE_NORMALIZATION};
  engine::Moments moments;
  {
    static const engine::OperatorName statistics_name{"batch_norm_statistics"};
    const engine::OperatorScope names_errors{name};
    engine::check_arguments(input, {running_mean, running_var, weight, bias});
    if (options.training) {
      const engine::Composite scope{statistics_name, {input}};
      moments = engine::measure_batch(input, {running_mean, running_var}, options.momentum);
    } else if (running_mean.defined() && running_var.defined()) {
      moments = {clone(running_mean.detach()), running_var.detach()};
    } else {
      engine::reject("outside training it needs the running mean and variance");
    }
  }
  const Tensor inverse_deviation = rsqrt(to(moments.variance, DType::f32) + options.epsilon);
  return engine::call<engine::BatchNorm>(
      {input, moments.mean, inverse_deviation, weight.defined() ? weight : ones_like(moments.mean),
       bias.defined() ? bias : zeros_like(moments.mean)},
      name, options.training);
}

}  // namespace stepscope
