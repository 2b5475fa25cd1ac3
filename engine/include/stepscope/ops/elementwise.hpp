// Operators that work element by element. Operands broadcast, and their dtypes are promoted.
#pragma once

#include <stepscope/tensor.hpp>

#include <optional>
#include <type_traits>

namespace stepscope {

// An argument that is a tensor or a number. It refers to the tensor, so do not store one.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_{&tensor} {}
  Operand(Scalar number) : number_{number} {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : number_{number} {}

  const Tensor* tensor() const { return tensor_; }  // Null for a number.
  Scalar number() const { return number_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar number_;
};

Tensor neg(const Tensor& input);
Tensor abs(const Tensor& input);
Tensor sign(const Tensor& input);
Tensor floor(const Tensor& input);
Tensor ceil(const Tensor& input);
Tensor round(const Tensor& input);  // Halves go to the even neighbour.
Tensor square(const Tensor& input);
Tensor sqrt(const Tensor& input);
Tensor rsqrt(const Tensor& input);
Tensor reciprocal(const Tensor& input);
Tensor exp(const Tensor& input);
Tensor log(const Tensor& input);
Tensor log1p(const Tensor& input);
Tensor sin(const Tensor& input);
Tensor cos(const Tensor& input);
Tensor tanh(const Tensor& input);
Tensor erf(const Tensor& input);

Tensor sigmoid(const Tensor& input);
Tensor relu(const Tensor& input);
Tensor leaky_relu(const Tensor& input, double negative_slope = 0.01);
Tensor gelu(const Tensor& input);  // The exact form, through erf.
Tensor silu(const Tensor& input);
Tensor softplus(const Tensor& input);

Tensor add(const Operand& left, const Operand& right);
Tensor sub(const Operand& left, const Operand& right);
Tensor mul(const Operand& left, const Operand& right);
Tensor div(const Operand& left, const Operand& right);  // Integers divide as reals.
Tensor pow(const Operand& base, const Operand& exponent);
Tensor maximum(const Operand& left, const Operand& right);
Tensor minimum(const Operand& left, const Operand& right);
Tensor clamp(const Tensor& input, std::optional<Scalar> low, std::optional<Scalar> high = {});

Tensor eq(const Operand& left, const Operand& right);
Tensor ne(const Operand& left, const Operand& right);
Tensor lt(const Operand& left, const Operand& right);
Tensor le(const Operand& left, const Operand& right);
Tensor gt(const Operand& left, const Operand& right);
Tensor ge(const Operand& left, const Operand& right);
Tensor logical_and(const Tensor& left, const Tensor& right);
Tensor logical_or(const Tensor& left, const Tensor& right);
Tensor logical_not(const Tensor& input);
Tensor isnan(const Tensor& input);
Tensor isfinite(const Tensor& input);
Tensor where(const Tensor& condition, const Operand& if_true, const Operand& if_false);
Tensor masked_fill(const Tensor& input, const Tensor& mask, Scalar value);

struct TransferOptions {
  // The host does not wait for a copy between it and a GPU. Until the stream has passed the copy,
  // neither change a pinned source nor read a result on the host.
  bool non_blocking = false;
};

// `clone` always makes a contiguous copy. The others return `input` if it is already as asked.
Tensor clone(const Tensor& input);
Tensor contiguous(const Tensor& input);
Tensor to(const Tensor& input, DType dtype);
Tensor to(const Tensor& input, Device device, TransferOptions options = {});

// In place: the target keeps its shape and dtype, and all its views see the change.
// Only copy_ takes a source on another device.
void copy_(const Tensor& target, const Tensor& source);
void fill_(const Tensor& target, Scalar value);
void zero_(const Tensor& target);
void add_(const Tensor& target, const Operand& other);
void sub_(const Tensor& target, const Operand& other);
void mul_(const Tensor& target, const Operand& other);
void div_(const Tensor& target, const Operand& other);
void relu_(const Tensor& target);
void clamp_(const Tensor& target, std::optional<Scalar> low, std::optional<Scalar> high = {});
void masked_fill_(const Tensor& target, const Tensor& mask, Scalar value);

inline Tensor operator-(const Tensor& input) { return neg(input); }
inline Tensor operator+(const Operand& left, const Operand& right) { return add(left, right); }
inline Tensor operator-(const Operand& left, const Operand& right) { return sub(left, right); }
inline Tensor operator*(const Operand& left, const Operand& right) { return mul(left, right); }
inline Tensor operator/(const Operand& left, const Operand& right) { return div(left, right); }
inline Tensor operator==(const Operand& left, const Operand& right) { return eq(left, right); }
inline Tensor operator!=(const Operand& left, const Operand& right) { return ne(left, right); }
inline Tensor operator<(const Operand& left, const Operand& right) { return lt(left, right); }
inline Tensor operator<=(const Operand& left, const Operand& right) { return le(left, right); }
inline Tensor operator>(const Operand& left, const Operand& right) { return gt(left, right); }
inline Tensor operator>=(const Operand& left, const Operand& right) { return ge(left, right); }
inline void operator+=(const Tensor& target, const Operand& other) { add_(target, other); }
inline void operator-=(const Tensor& target, const Operand& other) { sub_(target, other); }
inline void operator*=(const Tensor& target, const Operand& other) { mul_(target, other); }
inline void operator/=(const Tensor& target, const Operand& other) { div_(target, other); }

}  // namespace stepscope
