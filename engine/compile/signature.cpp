#include "engine/compile/signature.h"

#include <fmt/format.h>
#include <stepscope/autograd.hpp>

#include <algorithm>
#include <array>
#include <bit>

#include "engine/autograd/history.h"
#include "engine/core/tensor_impl.h"

namespace stepscope::engine {
namespace {

std::string words(bool flag) { return flag ? "true" : "false"; }
std::string words(std::size_t count) { return std::to_string(count); }
std::string words(MatmulPrecision mode) { return mode == MatmulPrecision::tf32 ? "tf32" : "fp32"; }
std::string words(const std::string& text) { return text; }

std::string words(Scalar number) {
  if (number.dtype() == DType::boolean) return words(number.real() != 0);
  if (!is_floating(number.dtype())) return std::to_string(number.integer());
  const auto narrow = static_cast<float>(number.real());
  return narrow == number.real() ? fmt::format("{}", narrow) : fmt::format("{}", number.real());
}

template <class T>
std::string words(const T& value) {
  return std::string{to_string(value)};
}

template <class T>
bool refuse(Mismatch* why, stepscope_guard_kind kind, const char* guard, const T& old,
            const T& now) {
  if (!why) return false;
  *why = {kind, guard, words(old), words(now)};
  if constexpr (std::is_same_v<T, Scalar>) {
    // 1 and 1.0 promote tensors differently.
    if (why->old_value == why->new_value)
      (is_floating(old.dtype()) ? why->old_value : why->new_value) += ".0";
  }
  return false;
}

template <class T>
bool same(Mismatch* why, stepscope_guard_kind kind, const char* guard, const T& old, const T& now) {
  return old == now || refuse(why, kind, guard, old, now);
}

// By their bits, so that NaN equals itself and -0 is not 0.
bool is_same_number(Scalar old, Scalar now) {
  if (old.dtype() != now.dtype()) return false;
  if (!is_floating(old.dtype())) return old.integer() == now.integer();
  return std::bit_cast<std::uint64_t>(old.real()) == std::bit_cast<std::uint64_t>(now.real());
}

DynamicDims changed_dims(const Shape& old, const Shape& now) {
  DynamicDims dims;
  for (int dim = 0; dim < old.rank(); ++dim) dims[dim] = old[dim] != now[dim];
  return dims;
}

}  // namespace

TensorGuard::TensorGuard(const Tensor& tensor)
    : dtype{tensor.dtype()},
      device{tensor.device()},
      shape{tensor.shape()},
      strides{tensor.strides()},
      requires_grad{tensor.requires_grad()} {}

bool TensorGuard::accepts(const TensorGuard& now, DynamicDims dynamic, Mismatch* why) const {
  if (shape.rank() != now.shape.rank() || (changed_dims(shape, now.shape) & ~dynamic).any()) {
    return refuse(why, STEPSCOPE_GUARD_SHAPE, ".shape", shape, now.shape);
  }
  // Strides follow sizes, so with a dynamic size only their kind is guarded.
  const auto is_contiguous = [](const TensorGuard& guard) {
    return Layout{guard.dtype, guard.shape, guard.strides}.is_contiguous();
  };
  if (strides != now.strides && (dynamic.none() || is_contiguous(*this) != is_contiguous(now))) {
    return refuse(why, STEPSCOPE_GUARD_LAYOUT, ".strides", strides, now.strides);
  }
  return same(why, STEPSCOPE_GUARD_DTYPE, ".dtype", dtype, now.dtype) &&
         same(why, STEPSCOPE_GUARD_DEVICE, ".device", device, now.device) &&
         same(why, STEPSCOPE_GUARD_GRAD_MODE, ".requires_grad", requires_grad, now.requires_grad);
}

Signature::Signature(std::span<const Operand> arguments, std::span<const std::string> names)
    : names_{names},
      grad_enabled_{is_grad_enabled()},
      autocast_{get_autocast_dtype()},
      precision_{get_matmul_precision()} {
  arguments_.reserve(arguments.size());
  for (const Operand& argument : arguments) {
    const Tensor* const tensor = argument.tensor();
    if (tensor && tensor->defined()) {
      arguments_.push_back({.kind = Kind::tensor,
                            .tensor = TensorGuard{*tensor},
                            .alias = alias_of(*tensor, arguments.first(arguments_.size()))});
    } else {
      arguments_.push_back({tensor ? Kind::undefined : Kind::number, argument.number()});
    }
  }
}

Signature::Alias Signature::alias_of(const Tensor& tensor, std::span<const Operand> earlier) {
  Alias closest;
  for (std::size_t place = 0; place < earlier.size(); ++place) {
    const Tensor* const other = earlier[place].tensor();
    if (!other || !other->defined() || &storage_of(*other) != &storage_of(tensor)) continue;
    Sharing sharing = share_history(tensor, *other) ? Sharing::history : Sharing::memory;
    if (tensor.is_same(*other)) sharing = Sharing::handle;
    if (sharing > closest.sharing) closest = {sharing, place};
  }
  return closest;
}

bool Signature::accepts(const Signature& now, std::span<const DynamicDims> dynamic,
                        Mismatch* why) const {
  const bool has_same_setting =
      same(why, STEPSCOPE_GUARD_GRAD_MODE, "grad mode", grad_enabled_, now.grad_enabled_) &&
      same(why, STEPSCOPE_GUARD_GLOBAL_STATE, "autocast", autocast_, now.autocast_) &&
      same(why, STEPSCOPE_GUARD_GLOBAL_STATE, "matmul precision", precision_, now.precision_) &&
      same(why, STEPSCOPE_GUARD_OTHER, "argument count", arguments_.size(), now.arguments_.size());
  if (!has_same_setting) return false;
  for (std::size_t place = 0; place < arguments_.size(); ++place) {
    const DynamicDims dims = dynamic.empty() ? DynamicDims{} : dynamic[place];
    if (accepts(arguments_[place], now.arguments_[place], dims, why)) continue;
    if (why) why->guard.insert(0, name_of(place));
    return false;
  }
  return true;
}

bool Signature::accepts(const Argument& old, const Argument& now, DynamicDims dynamic,
                        Mismatch* why) const {
  if (old.kind != now.kind) {
    static const std::array<std::string, 3> kinds{"a number", "undefined", "a tensor"};
    return refuse(why, STEPSCOPE_GUARD_IDENTITY, "", kinds[static_cast<std::size_t>(old.kind)],
                  kinds[static_cast<std::size_t>(now.kind)]);
  }
  if (old.kind != Kind::tensor) {
    return is_same_number(old.number, now.number) ||
           refuse(why, STEPSCOPE_GUARD_VALUE, "", old.number, now.number);
  }
  return old.tensor.accepts(now.tensor, dynamic, why) &&
         (old.alias == now.alias ||
          refuse(why, STEPSCOPE_GUARD_IDENTITY, "", describe(old.alias), describe(now.alias)));
}

void Signature::mark_changed_dims(const Signature& other, std::vector<DynamicDims>& dims) const {
  dims.resize(arguments_.size());
  for (std::size_t place = 0; place < std::min(dims.size(), other.arguments_.size()); ++place) {
    const Shape& ours = arguments_[place].tensor.shape;
    const Shape& theirs = other.arguments_[place].tensor.shape;
    if (ours.rank() == theirs.rank()) dims[place] |= changed_dims(ours, theirs);
  }
}

std::string Signature::name_of(std::size_t argument) const {
  return argument < names_.size() ? names_[argument] : "input" + std::to_string(argument);
}

std::string Signature::describe(Alias alias) const {
  switch (alias.sharing) {
    case Sharing::memory: return "in the memory of " + name_of(alias.with);
    case Sharing::history: return "a view of " + name_of(alias.with);
    case Sharing::handle: return "the same as " + name_of(alias.with);
    default: return "a tensor of its own";
  }
}

}  // namespace stepscope::engine
