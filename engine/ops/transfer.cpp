// Copies between devices.
#include <stepscope/ops/elementwise.hpp>

#include "engine/core/dispatch.h"

namespace stepscope {
namespace engine {
namespace {

class Transfer final : public Operator {
 public:
  Transfer(Device from, Device to, TransferOptions options)
      : Operator{operator_name}, from_{from}, to_{to}, options_{options} {}

  Layouts infer(LayoutSpan inputs) const override {
    const Layout& input = inputs.front();
    if (from_.is_meta() && !MetaScope::is_active()) {
      reject("{}{} on {} has no data to copy to {}", input.dtype, input.shape, from_, to_);
    }
    return {Layout::ordered(input.dtype, input.shape, input.memory_order())};
  }

  const TransferOptions* transfer() const override { return &options_; }

  Tensor derivative(const Derivation& at, std::size_t) const override {
    return to(at.gradient, from_);
  }

 private:
  static inline const OperatorName operator_name{"to", STEPSCOPE_ROLE_COPY};
  Device from_;
  Device to_;
  TransferOptions options_;
};

}  // namespace
}  // namespace engine

Tensor to(const Tensor& input, Device device, TransferOptions options) {
  if (device == input.device()) return input;
  const auto op = std::make_shared<engine::Transfer>(input.device(), device, options);
  return engine::dispatch(op, {&input, 1}, device).front();
}

}  // namespace stepscope
