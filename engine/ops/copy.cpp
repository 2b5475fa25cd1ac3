// Copies, conversions and changes in place.
#include <stepscope/autograd.hpp>

#include "engine/autograd/history.h"
#include "engine/core/dispatch.h"
#include "engine/core/tensor_impl.h"
#include "engine/core/tracer.h"
#include "engine/ops/map.h"

namespace stepscope {
namespace {

using engine::Function;
using engine::OperatorName;

Tensor copy_of(const Tensor& input, const engine::MapOptions& options) {
  const engine::MapRule::Derivative unchanged = [](const engine::Point& at) { return at.gradient; };
  return engine::map({Function::copy, engine::Saves::nothing, {unchanged}}, {input}, options);
}

bool needs_history(const Tensor& target, const Operand& other) {
  return is_grad_enabled() && is_floating(target.dtype()) &&
         (target.requires_grad() || (other.tensor() && other.tensor()->requires_grad()));
}

// The one change in place that autograd knows.
void overwrite(const OperatorName& name, const Tensor& target, const Operand& source) {
  if (engine::active_tracer) {
    const auto run = [&name, number = source.number()](std::span<const Tensor> inputs) {
      overwrite(name, inputs.front(), inputs.size() > 1 ? Operand{inputs.back()} : Operand{number});
      return engine::Tensors{};
    };
    engine::active_tracer->trace(
        {.run = run, .writes_first_input = true},
        source.tensor() ? engine::Tensors{target, *source.tensor()} : engine::Tensors{target});
    return;
  }
  if (!needs_history(target, source)) {
    engine::map_into(name, target, Function::copy, {source});
    return;
  }
  engine::check_overwritable(name.text(), target);
  auto edge = source.tensor() ? engine::gradient_edge(*source.tensor()) : nullptr;
  const stepscope_origin origin = engine::map_into(name, target, Function::copy, {source});
  engine::record_overwrite(name, target, std::move(edge), origin);
}

// Computes a result out of place, so that it has a history, then writes it over the target.
template <class Compute>
void replace(const OperatorName& name, const Tensor& target, Compute compute) {
  const engine::Composite scope{name, {target}};
  if (needs_history(target, target)) engine::check_overwritable(name.text(), target);
  const Tensor result = compute();
  engine::check_writable(engine::layout_of(target), result.shape(), result.dtype());
  copy_(target, result);
}

// `combine` is the operator that computes `function` out of place.
void combine_into(const OperatorName& name, const Tensor& target, const Operand& other,
                  Function function, Tensor (*combine)(const Operand&, const Operand&)) {
  if (!needs_history(target, other)) {
    engine::map_into(name, target, function, {target, other});
    return;
  }
  replace(name, target, [&] {
    if (function == Function::add || function == Function::sub) return combine(target, other);
    if (!other.tensor()) return combine(target, other);
    // A product saves its operands, and the memory of these two is about to change.
    const Tensor& factor = *other.tensor();
    const bool shares_memory = &engine::storage_of(factor) == &engine::storage_of(target);
    return combine(clone(target), shares_memory ? clone(factor) : factor);
  });
}

}  // namespace

Tensor clone(const Tensor& input) {
  static const OperatorName name{"clone", STEPSCOPE_ROLE_COPY};
  return copy_of(input, {.name = &name, .row_major = true});
}

Tensor contiguous(const Tensor& input) {
  static const OperatorName name{"contiguous", STEPSCOPE_ROLE_COPY};
  return input.is_contiguous() ? input : copy_of(input, {.name = &name, .row_major = true});
}

Tensor to(const Tensor& input, DType dtype) {
  static const OperatorName name{"to", STEPSCOPE_ROLE_COPY};
  return input.dtype() == dtype ? input : copy_of(input, {.name = &name, .dtype = dtype});
}

void copy_(const Tensor& target, const Tensor& source) {
  static const OperatorName name{"copy_", STEPSCOPE_ROLE_COPY};
  const bool crosses_devices = target.defined() && source.defined() &&
                               target.device() != source.device() &&
                               (target.device().is_cuda() || source.device().is_cuda());
  if (crosses_devices) {
    const engine::OperatorScope names_errors{name};
    copy_(target, to(source, target.device()));
    return;
  }
  overwrite(name, target, source);
}

void fill_(const Tensor& target, Scalar value) {
  static const OperatorName name{"fill_", STEPSCOPE_ROLE_FILL};
  overwrite(name, target, engine::filler_for(target.dtype(), value));
}

void zero_(const Tensor& target) {
  static const OperatorName name{"zero_", STEPSCOPE_ROLE_FILL};
  overwrite(name, target, 0);
}

void add_(const Tensor& target, const Operand& other) {
  static const OperatorName name{"add_", STEPSCOPE_ROLE_ELEMENTWISE};
  combine_into(name, target, other, Function::add, add);
}

void sub_(const Tensor& target, const Operand& other) {
  static const OperatorName name{"sub_", STEPSCOPE_ROLE_ELEMENTWISE};
  combine_into(name, target, other, Function::sub, sub);
}

void mul_(const Tensor& target, const Operand& other) {
  static const OperatorName name{"mul_", STEPSCOPE_ROLE_ELEMENTWISE};
  combine_into(name, target, other, Function::mul, mul);
}

void div_(const Tensor& target, const Operand& other) {
  static const OperatorName name{"div_", STEPSCOPE_ROLE_ELEMENTWISE};
  combine_into(name, target, other, Function::div, div);
}

void relu_(const Tensor& target) {
  static const OperatorName name{"relu_", STEPSCOPE_ROLE_ELEMENTWISE};
  if (needs_history(target, target)) {
    replace(name, target, [&] { return relu(target); });
  } else {
    engine::map_into(name, target, Function::relu, {target});
  }
}

void clamp_(const Tensor& target, std::optional<Scalar> low, std::optional<Scalar> high) {
  static const OperatorName name{"clamp_"};
  replace(name, target,
          [&] { return clamp(needs_history(target, target) ? clone(target) : target, low, high); });
}

void masked_fill_(const Tensor& target, const Tensor& mask, Scalar value) {
  static const OperatorName name{"masked_fill_"};
  replace(name, target, [&] { return masked_fill(target, mask, value); });
}

}  // namespace stepscope
