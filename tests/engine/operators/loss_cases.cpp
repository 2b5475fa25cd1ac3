#include <cmath>

#include "tests/engine/operators/cases.h"

namespace stepscope::test {
namespace {

Reference reduced(const Fold& function, const Reference& losses) {
  return [=](const Arguments& x) { return Values{{}, {function(losses(x).data)}}; };
}

double binary_entropy(double probability, double target) {
  return -target * std::log(probability) - (1 - target) * std::log(1 - probability);
}

// For an input [batch, classes, ...]. It lists the losses of the targets that are not ignored.
Reference class_losses(bool from_logits, double ignored = -100) {
  return [=](const Arguments& x) {
    Index kept = x[0].shape;
    kept[1] = 1;
    const Values totals = fold(x[0], kept, log_sum_exp);
    Values losses{.shape = x[1].shape};
    for_each_index(x[1].shape, [&](Index i) {
      if (x[1](i) == ignored) return;
      i.insert(i.begin() + 1, std::lround(x[1](i)));
      losses.data.push_back((from_logits ? totals(i) : 0) - x[0](i));
    });
    return losses;
  };
}

}  // namespace

Cases loss_cases() {
  const Input values = real({3, 6});
  const Input chances = real({3, 6}, 0.1, 0.9);
  const std::vector<Input> labelled{real({8, 3}), integers({8}, 0, 3)};
  return {
      {"mse_loss",
       {values, values},
       COMPUTE(mse_loss(x[0], x[1])),
       reduced(mean_of, POINTWISE(std::pow(a - b, 2)))},
      {"l1_loss",
       {values, values},
       COMPUTE(l1_loss(x[0], x[1], Reduction::sum)),
       reduced(sum_of, POINTWISE(std::abs(a - b)))},
      {"binary_cross_entropy",
       {chances, chances},
       COMPUTE(binary_cross_entropy(x[0], x[1], Reduction::none)),
       POINTWISE(binary_entropy(a, b))},
      {"binary_cross_entropy_with_logits",
       {real({3, 6}, -8, 8), chances},
       COMPUTE(binary_cross_entropy_with_logits(x[0], x[1], Reduction::none)),
       POINTWISE(binary_entropy(1 / (1 + std::exp(-a)), b))},
      {"kl_div",
       {values, chances},
       COMPUTE(kl_div(x[0], x[1], Reduction::sum)),
       reduced(sum_of, POINTWISE(std::log(b / std::exp(a)) * b))},
      {"gaussian_kl_div",
       {values, real({3, 1})},
       COMPUTE(gaussian_kl_div(x[0], x[1])),
       reduced(mean_of, POINTWISE((a * a + std::expm1(b) - b) / 2))},
      {"nll_loss", labelled, COMPUTE(nll_loss(x[0], x[1], {Reduction::sum})),
       reduced(sum_of, class_losses(false))},
      {"cross_entropy", labelled, COMPUTE(cross_entropy(x[0], x[1])),
       reduced(mean_of, class_losses(true))},
      {"cross_entropy that ignores a class", labelled,
       COMPUTE(cross_entropy(x[0], x[1], {.ignore_index = 1})),
       reduced(mean_of, class_losses(true, 1))},
      {"cross_entropy of each pixel",
       {real({2, 4, 3}), integers({2, 3}, 0, 4)},
       COMPUTE(cross_entropy(x[0], x[1], {Reduction::none})),
       class_losses(true)},
  };
}

}  // namespace stepscope::test
