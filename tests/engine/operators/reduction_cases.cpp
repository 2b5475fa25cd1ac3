#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/engine/operators/cases.h"

namespace stepscope::test {
namespace {

using List = std::vector<double>;

Reference folded(const Index& kept, const Index& shape, const Fold& function) {
  return [=](const Arguments& x) { return Values{shape, fold(x[0], kept, function).data}; };
}

double largest(const List& v) { return std::ranges::max(v); }
double smallest(const List& v) { return std::ranges::min(v); }
double first_largest(const List& v) { return std::ranges::max_element(v) - v.begin(); }
double first_smallest(const List& v) { return std::ranges::min_element(v) - v.begin(); }
double sample_variance(const List& v) { return squared_distances(v) / (v.size() - 1); }
double whole_deviation(const List& v) { return std::sqrt(squared_distances(v) / v.size()); }
double length(const List& v) {
  return std::sqrt(std::inner_product(v.begin(), v.end(), v.begin(), 0.0));
}

}  // namespace

Cases reduction_cases() {
  const std::vector<Input> box{real({3, 4, 5})};
  return {
      {"sum", box, COMPUTE(sum(x[0])), folded({1, 1, 1}, {}, sum_of)},
      {"sum of the middle", box, COMPUTE(sum(x[0], 1)), folded({3, 1, 5}, {3, 5}, sum_of)},
      {"sum of both ends", box, COMPUTE(sum(x[0], {-1, 0}, true)),
       folded({1, 4, 1}, {1, 4, 1}, sum_of)},
      {"sum of long columns",
       {real({23000, 3})},
       COMPUTE(sum(x[0], 0)),
       folded({1, 3}, {3}, sum_of),
       false},
      {"sum of wide rows",
       {real({70, 1030})},
       COMPUTE(sum(x[0], 0)),
       folded({1, 1030}, {1030}, sum_of),
       false},
      {"sum of bools", {mask({300})}, COMPUTE(sum(x[0])), folded({1}, {}, sum_of)},
      {"sum of nothing", {real({0, 2})}, COMPUTE(sum(x[0], 0)), constant({2}, {0, 0})},
      {"sum of a 0-d tensor", {real({})}, COMPUTE(sum(x[0], 0)), POINTWISE(a)},
      {"mean", box, COMPUTE(mean(x[0], {0, 1})), folded({1, 1, 5}, {5}, mean_of)},
      {"mean of nothing", {real({0})}, COMPUTE(mean(x[0])), constant({}, {NAN})},
      {"var", box, COMPUTE(var(x[0], 2)), folded({3, 4, 1}, {3, 4}, sample_variance)},
      {"stddev", box, COMPUTE(stddev(x[0], 1, {.correction = 0, .keepdim = true})),
       folded({3, 1, 5}, {3, 1, 5}, whole_deviation)},
      {"norm", box, COMPUTE(norm(x[0], 0)), folded({1, 4, 5}, {4, 5}, length)},
      {"logsumexp", box, COMPUTE(logsumexp(x[0], 1)), folded({3, 1, 5}, {3, 5}, log_sum_exp)},
      {"max", box, COMPUTE(max(x[0], {0, 2})), folded({1, 4, 1}, {4}, largest)},
      {"max of integers",
       {integers({4, 9}, -50, 0)},
       COMPUTE(max(x[0], 1)),
       folded({4, 1}, {4}, largest)},
      {"min", box, COMPUTE(min(x[0], 0)), folded({1, 4, 5}, {4, 5}, smallest)},
      {"argmax", box, COMPUTE(argmax(x[0], 1)), folded({3, 1, 5}, {3, 5}, first_largest)},
      {"argmax with ties",
       {integers({4, 9}, 0, 3)},
       COMPUTE(argmax(x[0], -1, true)),
       folded({4, 1}, {4, 1}, first_largest)},
      {"argmin", box, COMPUTE(argmin(x[0])), folded({1, 1, 1}, {}, first_smallest)},
      {"any", {mask({12, 2})}, COMPUTE(any(x[0], 1)), folded({12, 1}, {12}, largest)},
      {"all", {mask({12, 2})}, COMPUTE(all(x[0], 1)), folded({12, 1}, {12}, smallest)},
      {"equal", box,
       COMPUTE(stack({full({}, equal(x[0], clone(x[0]))), full({}, equal(x[0], abs(x[0]))),
                      full({}, equal(x[0], unsqueeze(x[0], 0)))})),
       constant({3}, {1, 0, 0})},
      {"allclose", box,
       COMPUTE(stack({full({}, allclose(x[0], x[0] * 1.05, 0.1)),
                      full({}, allclose(x[0], x[0] * 1.05, 0.01))})),
       constant({2}, {1, 0})},
  };
}

}  // namespace stepscope::test
