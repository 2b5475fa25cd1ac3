#pragma once

#include <stepscope/dtype.hpp>

#include <concepts>
#include <cstdint>

namespace stepscope {

// A bool, an integer or a real number. As an operand it never widens a tensor of its own kind.
class Scalar {
 public:
  constexpr Scalar() = default;
  template <std::integral T>
  constexpr Scalar(T value)
      : real_{static_cast<double>(value)},
        integer_{static_cast<std::int64_t>(value)},
        dtype_{std::same_as<T, bool> ? DType::boolean : DType::i64} {}
  template <std::floating_point T>
  constexpr Scalar(T value) : real_{static_cast<double>(value)}, dtype_{DType::f32} {}

  // The dtype of a tensor made from this alone: boolean, i64 or f32.
  constexpr DType dtype() const { return dtype_; }
  constexpr double real() const { return real_; }
  // A real number is truncated. Throws if it is NaN or out of range.
  std::int64_t integer() const;

 private:
  double real_ = 0;
  std::int64_t integer_ = 0;
  DType dtype_ = DType::i64;
};

}  // namespace stepscope
