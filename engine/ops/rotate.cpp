#include <stepscope/ops/image.hpp>

#include "engine/core/dispatch.h"
#include "engine/ops/window.h"

namespace stepscope {
namespace engine {
namespace {

const OperatorName rotate_name{"rotate", STEPSCOPE_ROLE_INDEXING};
const OperatorName rotate_grad_name{"rotate_grad", STEPSCOPE_ROLE_INDEXING};

// Inputs: the images, and the angles unless there is a fixed one.
class Rotate final : public Operator {
 public:
  Rotate(std::optional<double> degrees, bool transposed)
      : Operator{transposed ? rotate_grad_name : rotate_name},
        degrees_{degrees},
        transposed_{transposed} {}

  Layouts infer(LayoutSpan inputs) const override {
    expect_one_floating_dtype(inputs.first(1));
    check_images(inputs[0]);
    const Shape batch{inputs[0].shape[0]};
    if (!degrees_ && broadcast_shapes(batch, inputs[1].shape) != batch) {
      reject("angles of shape {} do not fit images of shape {}", inputs[1].shape, inputs[0].shape);
    }
    return {Layout::contiguous(inputs[0].dtype, inputs[0].shape)};
  }

  std::int64_t flops(LayoutSpan inputs, LayoutSpan) const override { return 8 * inputs[0].numel(); }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    backend.rotate(inputs[0], degrees_ ? Source{*degrees_} : Source{inputs[1]}, transposed_,
                   outputs[0]);
  }

  bool saves_input(std::size_t input, Needs) const override { return input == 1; }

  Tensor derivative(const Derivation& at, std::size_t) const override {
    return degrees_ ? call<Rotate>({at.gradient}, degrees_, !transposed_)
                    : call<Rotate>({at.gradient, at.inputs[1]}, degrees_, !transposed_);
  }

 private:
  std::optional<double> degrees_;
  bool transposed_;
};

}  // namespace
}  // namespace engine

Tensor rotate(const Tensor& images, double degrees) {
  return engine::as_batch(images, [&](const Tensor& batch) {
    return engine::call<engine::Rotate>({batch}, degrees, false);
  });
}

Tensor rotate(const Tensor& images, const Tensor& degrees) {
  return engine::as_batch(images, [&](const Tensor& batch) {
    return engine::call<engine::Rotate>({batch, degrees.detach()}, std::nullopt, false);
  });
}

}  // namespace stepscope
