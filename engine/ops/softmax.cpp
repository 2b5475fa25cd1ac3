#include "engine/ops/softmax.h"

#include <stepscope/ops/normalization.hpp>
#include <stepscope/ops/view.hpp>

#include "engine/core/dispatch.h"
#include "engine/precision/autocast.h"

namespace stepscope {
namespace engine {
namespace {

// The forward operator takes the input. The backward one takes the gradient and the output.
class Normalize final : public Operator {
 public:
  Normalize(const OperatorName& name, const Softmax& form) : Operator{name}, form_{form} {}

  Layouts infer(LayoutSpan inputs) const override {
    expect_one_floating_dtype(inputs);
    return {Layout::contiguous(inputs[0].dtype, inputs[0].shape)};
  }

  std::int64_t flops(LayoutSpan, LayoutSpan outputs) const override {
    return 5 * outputs[0].numel();
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    if (inputs.size() == 1) {
      backend.softmax(form_, inputs[0], outputs[0]);
    } else {
      backend.softmax_grad(form_, inputs[0], inputs[1], outputs[0]);
    }
  }

  bool saves_output(std::size_t) const override { return true; }

  Tensor derivative(const Derivation& at, std::size_t) const override {
    return softmax_grad(form_, at.gradient, at.outputs[0]);
  }

 private:
  Softmax form_;
};

Tensor normalize(const OperatorName& name, const Tensor& input, int dim, bool logarithmic) {
  const Softmax form{.dim = wrap_dim(name.text(), dim, input.shape()), .logarithmic = logarithmic};
  if (input.ndim() == 0) return squeeze(call<Normalize>({unsqueeze(input, 0)}, name, form));
  return call<Normalize>({input}, name, form);
}

}  // namespace

Tensor softmax_grad(const Softmax& form, const Tensor& gradient, const Tensor& output) {
  static const OperatorName name{"softmax_grad", STEPSCOPE_ROLE_NORMALIZATION};
  return call<Normalize>({gradient, output}, name, form);
}

}  // namespace engine

Tensor softmax(const Tensor& input, int dim) {
  static const engine::OperatorName name{"softmax", STEPSCOPE_ROLE_NORMALIZATION};
  return engine::normalize(name, engine::autocast_f32(input), dim, false);
}

Tensor log_softmax(const Tensor& input, int dim) {
  static const engine::OperatorName name{"log_softmax", STEPSCOPE_ROLE_NORMALIZATION};
  return engine::normalize(name, engine::autocast_f32(input), dim, true);
}

}  // namespace stepscope
