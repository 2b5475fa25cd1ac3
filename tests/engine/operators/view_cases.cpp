#include "tests/engine/operators/cases.h"

namespace stepscope::test {
namespace {

Reference same_data(const Index& shape) {
  return [shape](const Arguments& x) { return Values{shape, x[0].data}; };
}

}  // namespace

Cases view_cases() {
  const std::vector<Input> box{real({2, 3, 4})};
  const std::vector<Input> thin{real({1, 3, 1})};
  return {
      {"view", box, COMPUTE(view(x[0], {2, 3, -1, 2})), same_data({2, 3, 2, 2})},
      {"reshape", box, COMPUTE(reshape(x[0], {4, -1})), same_data({4, 6})},
      {"reshape of a slice", box, COMPUTE(reshape(slice(x[0], 2, 0, 4, 2), {6, 2})),
       by_index({6, 2}, ELEMENT(x[0]({i[0] / 3, i[0] % 3, 2 * i[1]})))},
      {"reshape of nothing", {real({0, 4})}, COMPUTE(reshape(x[0], {2, 0})), same_data({2, 0})},
      {"flatten", box, COMPUTE(flatten(x[0], 1)), same_data({2, 12})},
      {"flatten of a 0-d tensor", {real({})}, COMPUTE(flatten(x[0])), same_data({1})},
      {"unflatten", box, COMPUTE(unflatten(x[0], -1, {-1, 2})), same_data({2, 3, 2, 2})},
      {"squeeze", thin, COMPUTE(squeeze(x[0])), same_data({3})},
      {"squeeze one dim", thin, COMPUTE(squeeze(squeeze(x[0], 1), -1)), same_data({1, 3})},
      {"unsqueeze", box, COMPUTE(unsqueeze(x[0], -2)), same_data({2, 3, 1, 4})},
      {"transpose", box, COMPUTE(transpose(x[0], 0, -1)),
       by_index({4, 3, 2}, ELEMENT(x[0]({i[2], i[1], i[0]})))},
      {"permute", box, COMPUTE(permute(x[0], {-1, 0, 1})),
       by_index({4, 2, 3}, ELEMENT(x[0]({i[1], i[2], i[0]})))},
      {"expand", thin, COMPUTE(expand(x[0], {2, 1, -1, 4})),
       by_index({2, 1, 3, 4}, ELEMENT(x[0](i)))},
      {"select", box, COMPUTE(select(x[0], 1, -1)),
       by_index({2, 4}, ELEMENT(x[0]({i[0], 2, i[1]})))},
      {"slice", box, COMPUTE(slice(x[0], 2, -3, 99, 2)),
       by_index({2, 3, 2}, ELEMENT(x[0]({i[0], i[1], 1 + 2 * i[2]})))},
      {"slice to nothing", box, COMPUTE(slice(x[0], 1, 2, 1)), constant({2, 0, 4}, {})},
      {"narrow", box, COMPUTE(narrow(x[0], 1, 1, 2)),
       by_index({2, 2, 4}, ELEMENT(x[0]({i[0], i[1] + 1, i[2]})))},
      {"split", box, COMPUTE(split(x[0], 3, 2).back()),
       by_index({2, 3, 1}, ELEMENT(x[0]({i[0], i[1], 3})))},
      {"chunk", box, COMPUTE(chunk(x[0], 2, 1).front()), by_index({2, 2, 4}, ELEMENT(x[0](i)))},
      {"unbind", box, COMPUTE(unbind(x[0]).front() * unbind(x[0]).back()),
       by_index({3, 4}, ELEMENT(x[0]({0, i[0], i[1]}) * x[0]({1, i[0], i[1]})))},
  };
}

}  // namespace stepscope::test
