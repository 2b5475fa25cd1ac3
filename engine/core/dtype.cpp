#include <stepscope/dtype.hpp>
#include <stepscope/scalar.hpp>

#include "engine/core/errors.h"

namespace stepscope {

DType promote_types(DType first, DType second) {
  if (first == second) return first;
  // Two different floating types always meet in f32: neither 16-bit type holds the other.
  if (is_floating(first)) return is_floating(second) ? DType::f32 : first;
  if (is_floating(second)) return second;
  return first == DType::i64 || second == DType::i64 ? DType::i64 : DType::u8;
}

std::int64_t Scalar::integer() const {
  if (!is_floating(dtype_)) return integer_;
  const bool fits = real_ >= -0x1p63 && real_ < 0x1p63;
  if (!fits) engine::fail("Scalar", "{} does not fit in an integer", real_);
  return static_cast<std::int64_t>(real_);
}

}  // namespace stepscope
