#include <cmath>

#include "tests/engine/operators/cases.h"

namespace stepscope::test {
namespace {

using Draw = std::function<Tensor(const Tensor& model)>;

// A random operator is held to the mean and variance of its distribution.
Case distribution(const std::string& name, const Draw& draw, double centre, double variance) {
  const Compute moments = [draw](const Tensors& x) {
    manual_seed(1);
    const Tensor sample = to(draw(expand(x[0], {40000})), DType::f32);
    return stack({mean(sample), var(sample)});
  };
  return {name, {real({})}, moments, constant({2}, {centre, variance}), false, 0.02};
}

template <void (*Fill)(const Tensor&, double, double, Generator&)>
Tensor refilled(const Tensor& model) {
  Tensor target = empty_like(model);
  Fill(target, 1, 2, default_generator());
  return target;
}

// The reference cannot know the mask, so this undoes it: what was dropped is added back.
Tensor dropout_undone(const Tensors& x) {
  Generator first{3};
  Generator second{3};
  const Tensor scales = dropout(ones_like(x[0]), 0.75, true, first);
  return dropout(x[0], 0.75, true, second) / 4 + x[0] * (scales == 0);
}

}  // namespace

Cases creation_cases() {
  const std::vector<Input> model{real({2, 1})};
  return {
      {"empty", {}, COMPUTE(empty({2, 0})), constant({2, 0}, {})},
      {"zeros", {}, COMPUTE(zeros({})), constant({}, {0})},
      {"ones", {}, COMPUTE(ones({2}, {DType::u8})), constant({2}, {1, 1})},
      {"full", {}, COMPUTE(full({1, 2}, -2.5)), constant({1, 2}, {-2.5, -2.5})},
      {"empty_like", {real({0, 3})}, COMPUTE(empty_like(x[0])), constant({0, 3}, {}), false},
      {"zeros_like", model, COMPUTE(zeros_like(x[0])), constant({2, 1}, {0, 0}), false},
      {"ones_like", model, COMPUTE(ones_like(x[0])), constant({2, 1}, {1, 1}), false},
      {"full_like", model, COMPUTE(full_like(x[0], 3)), constant({2, 1}, {3, 3}), false},
      {"arange", {}, COMPUTE(arange(3000)), by_index({3000}, ELEMENT(i[0]))},
      {"arange downwards", {}, COMPUTE(arange(5, -2, -3)), constant({3}, {5, 2, -1})},
      {"arange of reals", {}, COMPUTE(arange(0, 1, 0.4)), constant({3}, {0, 0.4, 0.8})},
      {"linspace", {}, COMPUTE(linspace(-1, 2, 3)), constant({3}, {-1, 0.5, 2})},
      {"eye", {}, COMPUTE(eye(3)), by_index({3, 3}, ELEMENT(i[0] == i[1]))},
      {"tensor", {}, COMPUTE(tensor({1, 2.5}, {2, 1})), constant({2, 1}, {1, 2.5})},
      {"from_bytes",
       {},
       COMPUTE(from_bytes(std::vector{std::byte{0xc0}, std::byte{0x3f}}, {1}, DType::bf16)),
       constant({1}, {1.5})},
      distribution(
          "rand", [](const Tensor& x) { return rand(x.shape(), {.device = x.device()}); }, 0.5,
          1.0 / 12),
      distribution(
          "randn", [](const Tensor& x) { return randn(x.shape(), {.device = x.device()}); }, 0, 1),
      distribution(
          "randint",
          [](const Tensor& x) { return randint(-1, 3, x.shape(), {.device = x.device()}); }, 0.5,
          1.25),
      distribution(
          "rand_like", [](const Tensor& x) { return rand_like(x); }, 0.5, 1.0 / 12),
      distribution(
          "randn_like", [](const Tensor& x) { return randn_like(x); }, 0, 1),
      distribution("uniform_", refilled<uniform_>, 1.5, 1.0 / 12),
      distribution("normal_", refilled<normal_>, 1, 4),
      distribution(
          "dropout", [](const Tensor& x) { return dropout(ones_like(x), 0.2); }, 1, 0.25),
      {"dropout has the gradient of its mask", {real({5, 8})}, dropout_undone, POINTWISE(a)},
      {"dropout in evaluation", model, COMPUTE(dropout(x[0], 0.5, false)), POINTWISE(a)},
      {"randperm", {}, COMPUTE(sum(one_hot(randperm(4), 4), 0)), constant({4}, {1, 1, 1, 1})},
  };
}

}  // namespace stepscope::test
