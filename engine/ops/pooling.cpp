#include <stepscope/ops/image.hpp>

#include "engine/core/dispatch.h"
#include "engine/ops/window.h"

namespace stepscope {
namespace engine {
namespace {

enum class Pooling : std::uint8_t { max, average };

std::int64_t pooling_flops(const Window& window, const Layout& pooled) {
  return pooled.numel() * window.kernel.height * window.kernel.width;
}

// Inputs: the gradient, and for a maximum also the forward input and output.
class PoolGrad final : public Operator {
 public:
  PoolGrad(const OperatorName& name, const Window& window, const Shape& shape)
      : Operator{name}, window_{window}, shape_{shape} {}

  Layouts infer(LayoutSpan inputs) const override {
    return {Layout::ordered(inputs[0].dtype, shape_, channels_last_order())};
  }

  std::int64_t flops(LayoutSpan inputs, LayoutSpan) const override {
    return pooling_flops(window_, inputs[0]);
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    if (inputs.size() == 1) {
      backend.avg_pool_grad(window_, inputs[0], outputs[0]);
    } else {
      backend.max_pool_grad(window_, inputs[0], inputs[1], inputs[2], outputs[0]);
    }
  }

 private:
  Window window_;
  Shape shape_;
};

class Pool final : public Operator {
 public:
  Pool(const OperatorName& name, Pooling pooling, const Window& window)
      : Operator{name}, pooling_{pooling}, window_{window} {}

  Layouts infer(LayoutSpan inputs) const override {
    expect_one_floating_dtype(inputs);
    check_images(inputs[0]);
    check_window(window_);
    if (2 * window_.padding.height > window_.kernel.height ||
        2 * window_.padding.width > window_.kernel.width) {
      reject("the padding {} is more than half the kernel {}", window_.padding, window_.kernel);
    }
    const Shape& shape = inputs[0].shape;
    return {
        Layout::ordered(inputs[0].dtype, slide(window_, shape, shape[1]), channels_last_order())};
  }

  std::int64_t flops(LayoutSpan, LayoutSpan outputs) const override {
    return pooling_flops(window_, outputs[0]);
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    if (pooling_ == Pooling::max) {
      backend.max_pool(window_, inputs[0], outputs[0]);
    } else {
      backend.avg_pool(window_, inputs[0], outputs[0]);
    }
  }

  // The neighbouring layers save these two anyway, so finding each maximum again saves the memory
  // of a tensor of indices.
  bool saves_input(std::size_t, Needs) const override { return pooling_ == Pooling::max; }
  bool saves_output(std::size_t) const override { return pooling_ == Pooling::max; }

  Tensor derivative(const Derivation& at, std::size_t) const override {
    static const OperatorName max_name{"max_pool2d_grad", STEPSCOPE_ROLE_REDUCTION};
    static const OperatorName average_name{"avg_pool2d_grad", STEPSCOPE_ROLE_REDUCTION};
    const Shape& shape = at.input_layouts[0].shape;
    return pooling_ == Pooling::max ? call<PoolGrad>({at.gradient, at.inputs[0], at.outputs[0]},
                                                     max_name, window_, shape)
                                    : call<PoolGrad>({at.gradient}, average_name, window_, shape);
  }

 private:
  Pooling pooling_;
  Window window_;
};

Tensor pool(const OperatorName& name, Pooling pooling, const Tensor& input, Size2d kernel,
            const Pool2dOptions& options) {
  const Window window{kernel, options.stride.value_or(kernel), options.padding};
  return as_batch(input,
                  [&](const Tensor& batch) { return call<Pool>({batch}, name, pooling, window); });
}

}  // namespace
}  // namespace engine

Tensor max_pool2d(const Tensor& input, Size2d kernel, const Pool2dOptions& options) {
  static const engine::OperatorName name{"max_pool2d", STEPSCOPE_ROLE_REDUCTION};
  return engine::pool(name, engine::Pooling::max, input, kernel, options);
}

Tensor avg_pool2d(const Tensor& input, Size2d kernel, const Pool2dOptions& options) {
  static const engine::OperatorName name{"avg_pool2d", STEPSCOPE_ROLE_REDUCTION};
  return engine::pool(name, engine::Pooling::average, input, kernel, options);
}

}  // namespace stepscope
