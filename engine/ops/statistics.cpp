// The reductions that are composed of others.
#include <stepscope/autograd.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/reduction.hpp>
#include <stepscope/ops/view.hpp>
#include <stepscope/precision.hpp>

#include <algorithm>

#include "engine/core/dispatch.h"
#include "engine/core/tensor_impl.h"
#include "engine/ops/map.h"

namespace stepscope {
namespace {

using engine::Composite;
using engine::OperatorName;

// Squares overflow 16 bits long before the results do.
Tensor widened(const Tensor& input) {
  engine::expect_one_floating_dtype({&engine::layout_of(input), 1});
  return to(input, DType::f32);
}

DType result_dtype(const Tensor& input) {
  return is_floating(input.dtype()) && !is_autocast_enabled() ? input.dtype() : DType::f32;
}

// A square root whose slope at 0 is 0 rather than infinite, so that a zero norm gives no NaN.
Tensor root_of_squares(const Tensor& squares) {
  const engine::MapRule::Derivative derivative = [](const engine::Point& at) {
    return where(at.output == 0, 0, at.gradient / (2 * at.output));
  };
  return engine::map({engine::Function::sqrt, engine::Saves::output, {derivative}}, {squares});
}

Tensor wide_variance(const Tensor& input, const Dims& dims, VarianceOptions options) {
  const Tensor wide = widened(input);
  const Tensor squares = sum(square(wide - mean(wide, dims, true)), dims, options.keepdim);
  const std::int64_t count = input.numel() / std::max<std::int64_t>(squares.numel(), 1);
  return squares / std::max(static_cast<double>(count) - options.correction, 0.0);
}

}  // namespace

Tensor var(const Tensor& input, const Dims& dims, VarianceOptions options) {
  static const OperatorName name{"var"};
  const Composite scope{name, {input}};
  return to(wide_variance(input, dims, options), result_dtype(input));
}

Tensor stddev(const Tensor& input, const Dims& dims, VarianceOptions options) {
  static const OperatorName name{"stddev"};
  const Composite scope{name, {input}};
  return to(root_of_squares(wide_variance(input, dims, options)), result_dtype(input));
}

Tensor norm(const Tensor& input, const Dims& dims, bool keepdim) {
  static const OperatorName name{"norm"};
  const Composite scope{name, {input}};
  return to(root_of_squares(sum(square(widened(input)), dims, keepdim)), result_dtype(input));
}

Tensor logsumexp(const Tensor& input, const Dims& dims, bool keepdim) {
  static const OperatorName name{"logsumexp"};
  const Composite scope{name, {input}};
  const Tensor wide = to(input, DType::f32);
  const DType dtype = result_dtype(input);
  if (input.numel() == 0) return to(log(sum(wide, dims, keepdim)), dtype);
  const Tensor largest = max(wide.detach(), dims, true);
  const Tensor shift = where(isfinite(largest), largest, 0);
  const Tensor shifted = log(sum(exp(wide - shift), dims, keepdim));
  return to(shifted + view(shift, shifted.shape()), dtype);
}

Tensor any(const Tensor& input, const Dims& dims, bool keepdim) {
  static const OperatorName name{"any"};
  const Composite scope{name, {input}};
  return sum(input != 0, dims, keepdim) != 0;
}

Tensor all(const Tensor& input, const Dims& dims, bool keepdim) {
  static const OperatorName name{"all"};
  const Composite scope{name, {input}};
  return sum(input == 0, dims, keepdim) == 0;
}

bool equal(const Tensor& left, const Tensor& right) {
  static const OperatorName name{"equal"};
  const Composite scope{name, {left, right}};
  return left.shape() == right.shape() && all(left == right).item<bool>();
}

bool allclose(const Tensor& left, const Tensor& right, double relative, double absolute) {
  static const OperatorName name{"allclose"};
  const NoGrad no_grad;
  const Composite scope{name, {left, right}};
  const Tensor wanted = to(right, DType::f32);
  const Tensor error = abs(to(left, DType::f32) - wanted);
  const Tensor is_near = logical_and(isfinite(error), error <= absolute + relative * abs(wanted));
  return all(logical_or(left == right, is_near)).item<bool>();
}

}  // namespace stepscope
