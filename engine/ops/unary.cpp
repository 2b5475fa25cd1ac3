// Element-wise functions of one tensor, each with its derivative.
#include <numbers>

#include "engine/ops/map.h"
#include "engine/precision/autocast.h"

namespace stepscope {
namespace {

using engine::autocast_f32;
using engine::evaluate;
using engine::Function;
using engine::Point;
using engine::Saves;
using Derivative = engine::MapRule::Derivative;

Tensor unary(Function function, const Tensor& input, Saves saves = Saves::nothing,
             Derivative derivative = nullptr) {
  return engine::map({function, saves, {derivative}}, {input});
}

const Tensor& input_of(const Point& at) { return *at.a.tensor(); }

}  // namespace

// Steps are flat wherever they have a slope at all.
Tensor sign(const Tensor& input) { return unary(Function::sign, input); }
Tensor floor(const Tensor& input) { return unary(Function::floor, input); }
Tensor ceil(const Tensor& input) { return unary(Function::ceil, input); }
Tensor round(const Tensor& input) { return unary(Function::round, input); }

Tensor logical_not(const Tensor& input) { return unary(Function::logical_not, input); }
Tensor isnan(const Tensor& input) { return unary(Function::isnan, input); }
Tensor isfinite(const Tensor& input) { return unary(Function::isfinite, input); }

Tensor neg(const Tensor& input) {
  return unary(Function::neg, input, Saves::nothing, [](const Point& at) { return -at.gradient; });
}

Tensor abs(const Tensor& input) {
  return unary(Function::abs, input, Saves::operands,
               [](const Point& at) { return at.gradient * sign(input_of(at)); });
}

Tensor square(const Tensor& input) {
  return unary(Function::square, autocast_f32(input), Saves::operands, [](const Point& at) {
    return evaluate(Function::squared_error_grad, {at.gradient, at.a, 0});
  });
}

Tensor sqrt(const Tensor& input) {
  return unary(Function::sqrt, input, Saves::output,
               [](const Point& at) { return at.gradient / (2 * at.output); });
}

Tensor rsqrt(const Tensor& input) {
  return unary(Function::rsqrt, autocast_f32(input), Saves::output,
               [](const Point& at) { return -0.5 * at.gradient * at.output * square(at.output); });
}

Tensor reciprocal(const Tensor& input) {
  return unary(Function::reciprocal, autocast_f32(input), Saves::output,
               [](const Point& at) { return -at.gradient * square(at.output); });
}

Tensor exp(const Tensor& input) {
  return unary(Function::exp, autocast_f32(input), Saves::output,
               [](const Point& at) { return at.gradient * at.output; });
}

Tensor log(const Tensor& input) {
  return unary(Function::log, autocast_f32(input), Saves::operands,
               [](const Point& at) { return at.gradient / at.a; });
}

Tensor log1p(const Tensor& input) {
  return unary(Function::log1p, autocast_f32(input), Saves::operands,
               [](const Point& at) { return at.gradient / (at.a + 1); });
}

Tensor sin(const Tensor& input) {
  return unary(Function::sin, input, Saves::operands,
               [](const Point& at) { return at.gradient * cos(input_of(at)); });
}

Tensor cos(const Tensor& input) {
  return unary(Function::cos, input, Saves::operands,
               [](const Point& at) { return -at.gradient * sin(input_of(at)); });
}

Tensor tanh(const Tensor& input) {
  return unary(Function::tanh, input, Saves::output, [](const Point& at) {
    return evaluate(Function::tanh_grad, {at.gradient, at.output});
  });
}

Tensor erf(const Tensor& input) {
  return unary(Function::erf, input, Saves::operands, [](const Point& at) {
    return 2 * std::numbers::inv_sqrtpi * exp(-square(input_of(at))) * at.gradient;
  });
}

Tensor sigmoid(const Tensor& input) {
  return unary(Function::sigmoid, input, Saves::output, [](const Point& at) {
    return evaluate(Function::sigmoid_grad, {at.gradient, at.output});
  });
}

Tensor relu(const Tensor& input) {
  return unary(Function::relu, input, Saves::output, [](const Point& at) {
    return evaluate(Function::relu_grad, {at.gradient, at.output});
  });
}

Tensor leaky_relu(const Tensor& input, double negative_slope) {
  const Derivative derivative = [](const Point& at) {
    return evaluate(Function::leaky_relu_grad, {at.gradient, at.a, at.b});
  };
  return engine::map({Function::leaky_relu, Saves::operands, {derivative}},
                     {input, negative_slope});
}

Tensor gelu(const Tensor& input) {
  return unary(Function::gelu, input, Saves::operands,
               [](const Point& at) { return evaluate(Function::gelu_grad, {at.gradient, at.a}); });
}

Tensor silu(const Tensor& input) {
  return unary(Function::silu, input, Saves::operands, [](const Point& at) {
    return evaluate(Function::silu_grad, {at.gradient, at.a, sigmoid(input_of(at))});
  });
}

Tensor softplus(const Tensor& input) {
  return unary(Function::softplus, autocast_f32(input), Saves::operands,
               [](const Point& at) { return at.gradient * sigmoid(input_of(at)); });
}

}  // namespace stepscope
