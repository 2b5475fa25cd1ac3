// Element-wise functions of several operands, each with its derivatives.
#include <cmath>
#include <limits>

#include "engine/core/dispatch.h"
#include "engine/ops/map.h"
#include "engine/precision/autocast.h"

namespace stepscope {
namespace {

using engine::evaluate;
using engine::Function;
using engine::map;
using engine::Point;
using engine::Saves;
using Derivative = engine::MapRule::Derivative;

Tensor unchanged(const Point& at) { return at.gradient; }

// The operand that wins gets the gradient, and in a tie each gets half.
Tensor share_of(const Tensor& gradient, const Operand& smaller, const Operand& larger) {
  return where(smaller > larger, 0, where(smaller == larger, gradient / 2, gradient));
}
Tensor if_first_is_larger(const Point& at) { return share_of(at.gradient, at.b, at.a); }
Tensor if_first_is_smaller(const Point& at) { return share_of(at.gradient, at.a, at.b); }

void expect_mask(std::string_view operation, const Tensor& mask) {
  if (mask.dtype() != DType::boolean) {
    engine::fail(operation, "the mask must be bool, not {}{}", mask.dtype(), mask.shape());
  }
}

const engine::MapRule& choice_rule() {
  static const engine::MapRule rule{
      Function::where,
      Saves::first_operand,
      {nullptr, [](const Point& at) { return evaluate(Function::where, {at.a, at.gradient, 0}); },
       [](const Point& at) { return evaluate(Function::where, {at.a, 0, at.gradient}); }}};
  return rule;
}

}  // namespace

Tensor add(const Operand& left, const Operand& right) {
  return map({Function::add, Saves::nothing, {unchanged, unchanged}}, {left, right});
}

Tensor sub(const Operand& left, const Operand& right) {
  const Derivative by_right = [](const Point& at) { return -at.gradient; };
  return map({Function::sub, Saves::nothing, {unchanged, by_right}}, {left, right});
}

Tensor mul(const Operand& left, const Operand& right) {
  const Derivative by_left = [](const Point& at) { return at.gradient * at.b; };
  const Derivative by_right = [](const Point& at) { return at.gradient * at.a; };
  return map({Function::mul, Saves::other_operands, {by_left, by_right}}, {left, right});
}

Tensor div(const Operand& left, const Operand& right) {
  const Derivative by_left = [](const Point& at) { return at.gradient / at.b; };
  const Derivative by_right = [](const Point& at) { return -at.gradient * (at.a / at.b / at.b); };
  const Saves saves = right.tensor() ? Saves::operands : Saves::nothing;
  return map({Function::div, saves, {by_left, by_right}}, {left, right});
}

Tensor pow(const Operand& base, const Operand& exponent) {
  if (base.tensor() && is_autocast_enabled()) {
    const Tensor wide = engine::autocast_f32(*base.tensor());
    if (!wide.is_same(*base.tensor())) return pow(wide, exponent);
  }
  const Scalar power = exponent.number();
  if (base.tensor() && !exponent.tensor()) {
    const bool is_real = is_floating(base.tensor()->dtype());
    if (is_real && power.real() == 2) return square(*base.tensor());
    if (!is_real && !is_floating(power.dtype()) && power.real() < 0) {
      engine::fail("pow", "integers have no power {}", power.integer());
    }
  }
  const Derivative by_base = [](const Point& at) {
    if (at.b.tensor()) return where(at.b == 0, 0, at.gradient * at.b * pow(at.a, at.b - 1));
    const double constant = at.b.number().real();
    return constant == 0 ? Tensor{} : at.gradient * constant * pow(at.a, constant - 1);
  };
  const Derivative by_exponent = [](const Point& at) {
    if (at.a.tensor()) return where(at.a == 0, 0, at.gradient * at.output * log(*at.a.tensor()));
    const double constant = at.a.number().real();
    return constant == 0 ? Tensor{} : at.gradient * at.output * std::log(constant);
  };
  const Saves saves = exponent.tensor() ? Saves::everything : Saves::operands;
  return map({Function::pow, saves, {by_base, by_exponent}}, {base, exponent});
}

Tensor maximum(const Operand& left, const Operand& right) {
  return map({Function::maximum, Saves::operands, {if_first_is_larger, if_first_is_smaller}},
             {left, right});
}

Tensor minimum(const Operand& left, const Operand& right) {
  return map({Function::minimum, Saves::operands, {if_first_is_smaller, if_first_is_larger}},
             {left, right});
}

Tensor clamp(const Tensor& input, std::optional<Scalar> low, std::optional<Scalar> high) {
  if (!low && !high) engine::fail("clamp", "needs a low or a high bound");
  using Real = std::numeric_limits<double>;
  using Integer = std::numeric_limits<std::int64_t>;
  const bool is_real = is_floating(input.dtype()) || is_floating((low ? low : high)->dtype());
  const Derivative derivative = [](const Point& at) {
    return where(logical_and(at.a >= at.b, at.a <= at.c), at.gradient, 0);
  };
  return map({Function::clamp, Saves::operands, {derivative}},
             {input, low.value_or(is_real ? Scalar{-Real::infinity()} : Scalar{Integer::min()}),
              high.value_or(is_real ? Scalar{Real::infinity()} : Scalar{Integer::max()})});
}

Tensor where(const Tensor& condition, const Operand& if_true, const Operand& if_false) {
  expect_mask("where", condition);
  return map(choice_rule(), {condition, if_true, if_false});
}

Tensor masked_fill(const Tensor& input, const Tensor& mask, Scalar value) {
  static const engine::OperatorName name{"masked_fill", STEPSCOPE_ROLE_ELEMENTWISE};
  expect_mask(name.text(), mask);
  const Scalar filler = engine::filler_for(input.dtype(), value);
  return map(choice_rule(), {mask, filler, input}, {.name = &name, .dtype = input.dtype()});
}

Tensor eq(const Operand& left, const Operand& right) { return map({Function::eq}, {left, right}); }
Tensor ne(const Operand& left, const Operand& right) { return map({Function::ne}, {left, right}); }
Tensor lt(const Operand& left, const Operand& right) { return map({Function::lt}, {left, right}); }
Tensor le(const Operand& left, const Operand& right) { return map({Function::le}, {left, right}); }
Tensor gt(const Operand& left, const Operand& right) { return map({Function::gt}, {left, right}); }
Tensor ge(const Operand& left, const Operand& right) { return map({Function::ge}, {left, right}); }

Tensor logical_and(const Tensor& left, const Tensor& right) {
  return map({Function::logical_and}, {left, right});
}

Tensor logical_or(const Tensor& left, const Tensor& right) {
  return map({Function::logical_or}, {left, right});
}

}  // namespace stepscope
