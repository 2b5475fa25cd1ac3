// The arithmetic of every element-wise function, written once for all back ends.
//
// A formula is an expression in the operands a, b and c. A back end evaluates it with a value type
// of its own, for which it provides the C operators, <cmath>'s names, and choose(mask, yes, no).
#pragma once

#include <cstdint>

// clang-format off

// These keep integers as integers.
#define STEPSCOPE_EXACT_FUNCTIONS(X)                                   \
  X(copy, a)                                                           \
  X(neg, -a)                                                           \
  X(abs, abs(a))                                                       \
  X(sign, choose(a > 0, 1, choose(a < 0, -1, 0)))                      \
  X(floor, floor(a))                                                   \
  X(ceil, ceil(a))                                                     \
  X(round, rint(a))                                                    \
  X(square, a * a)                                                     \
  X(relu, choose(a < 0, 0, a))                                         \
  X(add, a + b)                                                        \
  X(sub, a - b)                                                        \
  X(mul, a * b)                                                        \
  X(pow, pow(a, b))                                                    \
  X(maximum, choose(a > b || isnan(a), a, b))                          \
  X(minimum, choose(a < b || isnan(a), a, b))                          \
  X(clamp, choose(a > c || b > c, choose(isnan(a), a, c), choose(a < b, b, a))) \
  X(where, choose(a != 0, b, c))                                       \
  X(multiply_add, a * b + c)

// These give bools. The formula is a mask.
#define STEPSCOPE_PREDICATES(X)                                        \
  X(eq, a == b)                                                        \
  X(ne, a != b)                                                        \
  X(lt, a < b)                                                         \
  X(le, a <= b)                                                        \
  X(gt, a > b)                                                         \
  X(ge, a >= b)                                                        \
  X(logical_and, a != 0 && b != 0)                                     \
  X(logical_or, a != 0 || b != 0)                                      \
  X(logical_not, a == 0)                                               \
  X(isnan, isnan(a))                                                   \
  X(isfinite, a * 0 == 0)

// These turn integers into reals. In a `_grad` function, a is the gradient of the output.
#define STEPSCOPE_REAL_FUNCTIONS(X)                                    \
  X(div, a / b)                                                        \
  X(sqrt, sqrt(a))                                                     \
  X(rsqrt, 1 / sqrt(a))                                                \
  X(reciprocal, 1 / a)                                                 \
  X(exp, exp(a))                                                       \
  X(log, log(a))                                                       \
  X(log1p, log1p(a))                                                   \
  X(sin, sin(a))                                                       \
  X(cos, cos(a))                                                       \
  X(erf, erf(a))                                                       \
  X(tanh, tanh(a))                                                     \
  X(tanh_grad, a * (1 - b * b))                                        \
  X(sigmoid, 1 / (1 + exp(-a)))                                        \
  X(sigmoid_grad, a * b * (1 - b))                                     \
  X(relu_grad, choose(b <= 0, 0, a))                                   \
  X(leaky_relu, choose(a > 0, a, a * b))                               \
  X(leaky_relu_grad, choose(b > 0, a, a * c))                          \
  X(gelu, 0.5f * a * (1 + erf(a * 0.70710678f)))                       \
  X(gelu_grad, a * (0.5f + 0.5f * erf(b * 0.70710678f) + 0.39894228f * b * exp(-0.5f * b * b))) \
  X(silu, a / (1 + exp(-a)))                                           \
  X(silu_grad, a * c * (1 + b * (1 - c)))                              \
  X(softplus, choose(a > 20, a, log1p(exp(a))))                        \
  X(masked_scale, a * b * c)                                           \
  X(scaled_difference, (a - b) * c)                                    \
  X(squared_error, (a - b) * (a - b))                                  \
  X(squared_error_grad, 2 * a * (b - c))                               \
  X(bce, -b * choose(a < 3.8e-44f && a >= 0, -100, log(a)) - (1 - b) * choose(a == 1, -100, log1p(-a))) \
  X(bce_grad, a * (b - c) / choose(b * (1 - b) < 1e-12f, 1e-12f, b * (1 - b))) \
  X(bce_with_logits, choose(a > 0, a, 0) - a * b + log1p(exp(-abs(a)))) \
  X(relative_entropy, choose(b == 0, 0, b * (log(b) - a)))             \
  X(gaussian_divergence, 0.5f * (a * a + exp(b) - b - 1))

#define STEPSCOPE_FUNCTIONS(X) \
  STEPSCOPE_EXACT_FUNCTIONS(X) STEPSCOPE_PREDICATES(X) STEPSCOPE_REAL_FUNCTIONS(X)

// clang-format on

namespace stepscope::engine {

enum class Function : std::uint8_t {
#define STEPSCOPE_ENUMERATOR(name, formula) name,
  STEPSCOPE_FUNCTIONS(STEPSCOPE_ENUMERATOR)
#undef STEPSCOPE_ENUMERATOR
};

}  // namespace stepscope::engine
