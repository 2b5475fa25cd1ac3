#include <cmath>

#include "tests/engine/operators/cases.h"

namespace stepscope::test {
namespace {

Reference soft(const Index& kept, bool logarithmic) {
  return [=](const Arguments& x) {
    const Values totals = fold(x[0], kept, log_sum_exp);
    return tabulate(x[0].shape, [&](const Index& i) {
      return logarithmic ? x[0](i) - totals(i) : std::exp(x[0](i) - totals(i));
    });
  };
}

// The weight and bias, if there are any, broadcast in `affine_shape`.
Reference standardized(const Index& kept, const Index& affine_shape = {}) {
  return [=](const Arguments& x) {
    const Values means = fold(x[0], kept, mean_of);
    const Values squares = fold(x[0], kept, squared_distances);
    const double count = static_cast<double>(x[0].data.size()) / means.data.size();
    const Values weight{affine_shape, x.size() > 1 ? x[1].data : std::vector{1.0}};
    const Values bias{affine_shape, x.size() > 2 ? x[2].data : std::vector{0.0}};
    return tabulate(x[0].shape, [&](const Index& i) {
      return (x[0](i) - means(i)) / std::sqrt(squares(i) / count + 1e-5) * weight(i) + bias(i);
    });
  };
}

Tensor running_statistics_after(const Tensors& x) {
  const Tensor statistics = ones({2, 3}, {.device = x[0].device()});
  batch_norm(x[0], statistics[0], statistics[1], {}, {}, {.training = true, .momentum = 0.25});
  return clone(statistics);
}

double running_statistic_at(const Arguments& x, const Index& i) {
  const double batch = i[0] == 0 ? fold(x[0], {1, 3}, mean_of)(i)
                                 : fold(x[0], {1, 3}, squared_distances)(i) / (x[0].shape[0] - 1);
  return 0.75 + 0.25 * batch;
}

}  // namespace

Cases normalization_cases() {
  const Input box = real({2, 3, 19});
  return {
      {"softmax", {box}, COMPUTE(softmax(x[0])), soft({2, 3, 1}, false)},
      {"softmax of the middle", {box}, COMPUTE(softmax(x[0], 1)), soft({2, 1, 19}, false)},
      {"softmax of a 0-d tensor", {real({})}, COMPUTE(softmax(x[0])), soft({}, false)},
      {"log_softmax", {real({3, 35}, -20, 20)}, COMPUTE(log_softmax(x[0])), soft({3, 1}, true)},
      {"log_softmax of the first", {box}, COMPUTE(log_softmax(x[0], 0)), soft({1, 3, 19}, true)},
      {"layer_norm",
       {box, real({19}), real({19})},
       COMPUTE(layer_norm(x[0], {19}, x[1], x[2])),
       standardized({2, 3, 1}, {19})},
      {"layer_norm without weights",
       {box},
       COMPUTE(layer_norm(x[0], {3, 19})),
       standardized({2, 1, 1})},
      {"batch_norm",
       {real({2, 3, 2, 4}), real({3}), real({3})},
       COMPUTE(batch_norm(x[0], {}, {}, x[1], x[2], {.training = true})),
       standardized({1, 3, 1, 1}, {3, 1, 1})},
      {"batch_norm in evaluation",
       {real({4, 3}), real({3}), integers({3}, 1, 5)},
       COMPUTE(batch_norm(x[0], x[2] * 0.5, x[2] * 1.0, x[1])),
       POINTWISE((a - c / 2) / std::sqrt(c + 1e-5) * b)},
      {"batch_norm moves the running statistics",
       {real({6, 3})},
       running_statistics_after,
       by_index({2, 3}, running_statistic_at),
       false},
  };
}

}  // namespace stepscope::test
