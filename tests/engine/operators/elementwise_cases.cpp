#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/engine/operators/cases.h"

namespace stepscope::test {
namespace {

// More than one vector, and not a whole number of them.
const std::vector<Input> one{real({3, 7})};
const std::vector<Input> wide{real({3, 7}, -9, 9)};
const std::vector<Input> positive{real({3, 7}, 0.3, 3)};
const std::vector<Input> two{real({2, 1, 7}), real({3, 1})};
const std::vector<Input> into{real({3, 7}), real({7}, 0.5, 2)};
const std::vector<Input> counts{integers({3, 7}, -2, 3), integers({7}, -2, 3)};
const std::vector<Input> masked{real({3, 7}), mask({7})};

Cases unary_cases() {
  return {
      {"neg", one, COMPUTE(-x[0]), POINTWISE(-a)},
      {"abs", one, COMPUTE(abs(x[0])), POINTWISE(std::abs(a))},
      {"abs of integers", counts, COMPUTE(abs(x[0]) * sign(x[1])),
       POINTWISE(std::abs(a) * ((b > 0) - (b < 0)))},
      {"sign", one, COMPUTE(sign(x[0])), POINTWISE((a > 0) - (a < 0))},
      {"floor", one, COMPUTE(floor(x[0])), POINTWISE(std::floor(a))},
      {"ceil", one, COMPUTE(ceil(x[0])), POINTWISE(std::ceil(a))},
      {"round", one, COMPUTE(round(x[0])), POINTWISE(std::rint(a))},
      {"square", one, COMPUTE(square(x[0])), POINTWISE(std::pow(a, 2))},
      {"sqrt", positive, COMPUTE(sqrt(x[0])), POINTWISE(std::sqrt(a))},
      {"rsqrt", positive, COMPUTE(rsqrt(x[0])), POINTWISE(1 / std::sqrt(a))},
      {"reciprocal", positive, COMPUTE(reciprocal(x[0])), POINTWISE(1 / a)},
      {"exp", one, COMPUTE(exp(x[0])), POINTWISE(std::exp(a))},
      {"exp of nothing", {real({0, 3})}, COMPUTE(exp(x[0])), POINTWISE(std::exp(a))},
      {"exp of a 0-d tensor", {real({})}, COMPUTE(exp(x[0])), POINTWISE(std::exp(a))},
      {"log", positive, COMPUTE(log(x[0])), POINTWISE(std::log(a))},
      {"log1p", positive, COMPUTE(log1p(x[0])), POINTWISE(std::log1p(a))},
      {"sin", wide, COMPUTE(sin(x[0])), POINTWISE(std::sin(a))},
      {"cos", wide, COMPUTE(cos(x[0])), POINTWISE(std::cos(a))},
      {"tanh", one, COMPUTE(tanh(x[0])), POINTWISE(std::tanh(a))},
      {"erf", one, COMPUTE(erf(x[0])), POINTWISE(std::erf(a))},
      {"sigmoid", wide, COMPUTE(sigmoid(x[0])), POINTWISE(1 / (1 + std::exp(-a)))},
      {"relu", one, COMPUTE(relu(x[0])), POINTWISE(std::max(a, 0.0))},
      {"leaky_relu", one, COMPUTE(leaky_relu(x[0], 0.2)), POINTWISE(std::max(a, 0.2 * a))},
      {"gelu", one, COMPUTE(gelu(x[0])), POINTWISE(std::erfc(-a / std::numbers::sqrt2) * a / 2)},
      {"silu", wide, COMPUTE(silu(x[0])), POINTWISE(a / (1 + std::exp(-a)))},
      {"softplus", wide, COMPUTE(softplus(x[0])), POINTWISE(std::log(1 + std::exp(a)))},
      {"clamp", one, COMPUTE(clamp(x[0], -1, 0.5)), POINTWISE(std::clamp(a, -1.0, 0.5))},
      {"clamp from above", one, COMPUTE(clamp(x[0], {}, 0.5)), POINTWISE(std::min(a, 0.5))},
      {"isnan", one, COMPUTE(isnan(sqrt(x[0]))), POINTWISE(a < 0)},
      {"isfinite", one, COMPUTE(isfinite(1 / relu(x[0]))), POINTWISE(a > 0)},
      {"clone", one, COMPUTE(clone(x[0])), POINTWISE(a)},
      {"contiguous", one, COMPUTE(contiguous(x[0])), POINTWISE(a)},
      {"to f32", one, COMPUTE(to(x[0], DType::f32)), POINTWISE(a)},
      {"to i64", wide, COMPUTE(to(x[0], DType::i64)), POINTWISE(std::trunc(a))},
      {"to bool", one, COMPUTE(to(relu(x[0]), DType::boolean)), POINTWISE(a > 0)},
  };
}

Cases binary_cases() {
  return {
      {"add", two, COMPUTE(x[0] + x[1]), POINTWISE(a + b)},
      {"add over many tiles", {real({7000, 5}), real({5})}, COMPUTE(x[0] + x[1]), POINTWISE(a + b)},
      {"add to integers", {real({7}), counts[0]}, COMPUTE(x[0] + x[1]), POINTWISE(a + b)},
      {"sub", two, COMPUTE(x[0] - x[1]), POINTWISE(a - b)},
      {"sub from a number", one, COMPUTE(3 - x[0]), POINTWISE(3 - a)},
      {"mul", two, COMPUTE(x[0] * x[1]), POINTWISE(b * a)},
      {"mul by itself", one, COMPUTE(x[0] * x[0]), POINTWISE(std::pow(a, 2))},
      {"div", into, COMPUTE(x[0] / x[1]), POINTWISE(a / b)},
      {"div of a number", positive, COMPUTE(2 / x[0]), POINTWISE(2 / a)},
      {"div of integers", {counts[0]}, COMPUTE(x[0] / 4), POINTWISE(a / 4)},
      {"pow", {positive[0], real({7})}, COMPUTE(pow(x[0], x[1])), POINTWISE(std::pow(a, b))},
      {"pow of negatives", one, COMPUTE(pow(x[0], 3)), POINTWISE(std::pow(a, 3))},
      {"pow of a number", one, COMPUTE(pow(3, x[0])), POINTWISE(std::pow(3, a))},
      {"pow of integers", {counts[0]}, COMPUTE(pow(x[0], 5)), POINTWISE(std::pow(a, 5))},
      {"maximum", two, COMPUTE(maximum(x[0], x[1])), POINTWISE(std::max(a, b))},
      {"minimum", two, COMPUTE(minimum(x[0], x[1])), POINTWISE(std::min(a, b))},
      {"eq", counts, COMPUTE(x[0] == x[1]), POINTWISE(a == b)},
      {"ne", counts, COMPUTE(x[0] != x[1] * 1.0), POINTWISE(a != b)},
      {"lt", counts, COMPUTE(x[0] < x[1] * 1.0), POINTWISE(a < b)},
      {"le", counts, COMPUTE(x[0] <= x[1] * 1.0), POINTWISE(a <= b)},
      {"gt", counts, COMPUTE(x[0] > x[1]), POINTWISE(a > b)},
      {"ge", two, COMPUTE(x[0] >= x[1]), POINTWISE(a >= b)},
      {"logical_and", counts, COMPUTE(logical_and(x[0], x[1])), POINTWISE(a != 0 && b != 0)},
      {"logical_or", counts, COMPUTE(logical_or(x[0], x[1])), POINTWISE(a != 0 || b != 0)},
      {"logical_not", {mask({9})}, COMPUTE(logical_not(x[0])), POINTWISE(a == 0)},
      {"where",
       {mask({3, 7}), two[0], two[1]},
       COMPUTE(where(x[0], x[1], x[2])),
       POINTWISE(a != 0 ? b : c)},
      {"masked_fill", masked, COMPUTE(masked_fill(x[0], x[1], 5)), POINTWISE(b != 0 ? 5 : a)},
  };
}

// Changes a copy `y` of the first input.
#define CHANGE(...)      \
  [](const Tensors& x) { \
    Tensor y = x[0] * 1; \
    __VA_ARGS__;         \
    return y;            \
  }

// Each runs with a graph and without, because those are different paths.
Cases in_place_cases(bool differentiable) {
  Cases cases{
      {"copy_", into, CHANGE(copy_(y, x[1])), POINTWISE(0 * a + b)},
      {"fill_", one, CHANGE(fill_(y, 1.5)), POINTWISE(0 * a + 1.5)},
      {"zero_", one, CHANGE(zero_(y)), POINTWISE(0 * a)},
      {"add_", into, CHANGE(y += x[1]), POINTWISE(a + b)},
      {"sub_", into, CHANGE(y -= x[1]), POINTWISE(a - b)},
      {"mul_", into, CHANGE(y *= x[1]), POINTWISE(b * a)},
      {"mul_ by its own row", one, CHANGE(y *= y[0]),
       by_index({3, 7}, ELEMENT(x[0](i) * x[0]({0, i[1]})))},
      {"div_", into, CHANGE(y /= x[1]), POINTWISE(a / b)},
      {"relu_", one, CHANGE(relu_(y)), POINTWISE(std::max(a, 0.0))},
      {"clamp_", one, CHANGE(clamp_(y, -1, 1)), POINTWISE(std::clamp(a, -1.0, 1.0))},
      {"masked_fill_", masked, CHANGE(masked_fill_(y, x[1], -3)), POINTWISE(b != 0 ? -3 : a)},
      {"mul_ through a view", into, CHANGE(select(transpose(y), 1, 2) *= x[1]),
       by_index({3, 7}, ELEMENT(x[0](i) * (i[0] == 2 ? x[1](i) : 1)))},
      {"mul_ under an older view", into,
       CHANGE(const Tensor rows = expand(y[1], {2, 7}); y *= x[1]; y = rows),
       by_index({2, 7}, ELEMENT(x[0]({1, i[1]}) * x[1](i)))},
      {"copy_ of overlapping rows", one, CHANGE(copy_(slice(y, 0, 1), slice(y, 0, 0, 2))),
       by_index({3, 7}, ELEMENT(x[0]({std::max<std::int64_t>(i[0] - 1, 0), i[1]})))},
  };
  for (Case& test : cases) test.differentiable = differentiable;
  return cases;
}

}  // namespace

Cases elementwise_cases() {
  Cases cases = unary_cases();
  for (const Cases& more : {binary_cases(), in_place_cases(true), in_place_cases(false)}) {
    cases.insert(cases.end(), more.begin(), more.end());
  }
  return cases;
}

}  // namespace stepscope::test
