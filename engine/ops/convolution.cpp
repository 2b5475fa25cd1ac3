// A convolution relates an image, a weight and features. Any two of them give the third, and the
// derivatives of each such operator are the other two.
#include <stepscope/ops/image.hpp>
#include <stepscope/ops/reduction.hpp>

#include "engine/core/dispatch.h"
#include "engine/ops/window.h"
#include "engine/precision/autocast.h"

namespace stepscope {
namespace engine {
namespace {

std::int64_t convolution_flops(const Layout& features, const Layout& weight) {
  return 2 * features.numel() * sizes_between(weight.shape, 1, 4).numel();
}

// Inputs: the image and the features.
class WeightGrad final : public Operator {
 public:
  WeightGrad(const Window& window, const Shape& shape)
      : Operator{operator_name}, window_{window}, shape_{shape} {}

  Layouts infer(LayoutSpan inputs) const override {
    return {Layout::contiguous(inputs[0].dtype, shape_)};
  }

  std::int64_t flops(LayoutSpan inputs, LayoutSpan outputs) const override {
    return convolution_flops(inputs[1], outputs[0]);
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    if (inputs[0].numel() == 0) {
      backend.copy(Scalar{0.0}, outputs[0]);
    } else {
      backend.convolve_for_weight(get_matmul_precision(), window_, inputs[0], inputs[1],
                                  outputs[0]);
    }
  }

 private:
  static inline const OperatorName operator_name{"conv2d_weight_grad", STEPSCOPE_ROLE_CONVOLUTION};
  Window window_;
  Shape shape_;
};

// Inputs: the image (the features, if transposed), the weight, and the bias if there is one.
class Convolution final : public Operator {
 public:
  // A stride maps several image sizes to one size of features; `output_padding` picks among them.
  Convolution(const OperatorName& name, const Window& window, bool transposed,
              Size2d output_padding = 0)
      : Operator{name}, window_{window}, transposed_{transposed}, output_padding_{output_padding} {}

  Layouts infer(LayoutSpan inputs) const override {
    expect_one_floating_dtype(inputs);
    check_images(inputs[0]);
    check_window(window_);
    const Shape& input = inputs[0].shape;
    const Shape& weight = inputs[1].shape;
    const std::int64_t groups = window_.groups;
    if (groups < 1 || weight.numel() == 0 || weight[0] % groups != 0 ||
        input[1] != (transposed_ ? weight[0] : weight[1] * groups)) {
      reject("an input of shape {} does not fit a weight of shape {} in {} group(s)", input, weight,
             groups);
    }
    const Shape output =
        transposed_ ? spread(input, weight[1] * groups) : slide(window_, input, weight[0]);
    if (inputs.size() > 2 && inputs[2].shape != Shape{output[1]}) {
      reject("a bias of shape {} does not fit a weight of shape {}", inputs[2].shape, weight);
    }
    return {Layout::ordered(inputs[0].dtype, output, channels_last_order())};
  }

  std::int64_t flops(LayoutSpan inputs, LayoutSpan outputs) const override {
    return convolution_flops(transposed_ ? inputs[0] : outputs[0], inputs[1]);
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    const Array* const bias = inputs.size() > 2 ? &inputs[2] : nullptr;
    if (transposed_) {
      backend.convolve_transposed(get_matmul_precision(), window_, inputs[0], inputs[1], bias,
                                  outputs[0]);
    } else {
      backend.convolve(get_matmul_precision(), window_, inputs[0], inputs[1], bias, outputs[0]);
    }
  }

  bool saves_input(std::size_t input, Needs needs) const override {
    return input < 2 && needs[1 - input];
  }

  Tensor derivative(const Derivation& at, std::size_t input) const override {
    static const OperatorName grad_name{"conv2d_input_grad", STEPSCOPE_ROLE_CONVOLUTION};
    if (input == 2) return sum(at.gradient, {0, 2, 3});
    if (input == 1) {
      const Shape& shape = at.input_layouts[1].shape;
      return transposed_ ? call<WeightGrad>({at.gradient, at.inputs[0]}, window_, shape)
                         : call<WeightGrad>({at.inputs[0], at.gradient}, window_, shape);
    }
    const Shape& image = at.input_layouts[0].shape;
    const Size2d unreached{image[2] - least_size(at.gradient.size(2), &Size2d::height),
                           image[3] - least_size(at.gradient.size(3), &Size2d::width)};
    return call<Convolution>({at.gradient, at.inputs[1]}, grad_name, window_, !transposed_,
                             transposed_ ? 0 : unreached);
  }

 private:
  // The smallest image that gives this many features along an axis.
  std::int64_t least_size(std::int64_t features, std::int64_t Size2d::* axis) const {
    return (features - 1) * window_.stride.*axis - 2 * window_.padding.*axis +
           window_.dilation.*axis * (window_.kernel.*axis - 1) + 1;
  }

  Shape spread(const Shape& features, std::int64_t channels) const {
    const auto size = [&](std::int64_t count, std::int64_t Size2d::* axis) {
      if (output_padding_.*axis < 0 || output_padding_.*axis >= window_.stride.*axis) {
        reject("the output padding {} must be 0 or more, and less than the stride {}",
               output_padding_, window_.stride);
      }
      const std::int64_t result = least_size(count, axis) + output_padding_.*axis;
      if (result < 1)
        reject("the padding {} leaves nothing of shape {}", window_.padding, features);
      return result;
    };
    return {features[0], channels, size(features[2], &Size2d::height),
            size(features[3], &Size2d::width)};
  }

  Window window_;
  bool transposed_;
  Size2d output_padding_;
};

template <class Options>
Tensor convolve(const OperatorName& name, const Tensor& input, const Tensor& weight,
                const Tensor& bias, const Options& options, std::optional<Size2d> output_padding) {
  if (weight.ndim() != 4) {
    fail(name.text(), "the weight must have 4 dimensions, not shape {}", weight.shape());
  }
  const Window window{{weight.size(2), weight.size(3)},
                      options.stride,
                      options.padding,
                      options.dilation,
                      options.groups};
  const auto op = std::make_shared<Convolution>(name, window, output_padding.has_value(),
                                                output_padding.value_or(0));
  return as_batch(input, [&](const Tensor& batch) {
    Tensors inputs{autocast_low(batch), autocast_low(weight)};
    if (bias.defined()) inputs.push_back(autocast_low(bias));
    return dispatch(op, inputs).front();
  });
}

}  // namespace
}  // namespace engine

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const Conv2dOptions& options) {
  static const engine::OperatorName name{"conv2d", STEPSCOPE_ROLE_CONVOLUTION};
  return engine::convolve(name, input, weight, bias, options, std::nullopt);
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const ConvTranspose2dOptions& options) {
  static const engine::OperatorName name{"conv_transpose2d", STEPSCOPE_ROLE_CONVOLUTION};
  return engine::convolve(name, input, weight, bias, options, options.output_padding);
}

}  // namespace stepscope
