#include <cmath>

#include "tests/engine/operators/cases.h"

namespace stepscope::test {
namespace {

Values scatter_columns(const Arguments& x) {
  Values result = x[0];
  for_each_index(x[1].shape,
                 [&](const Index& i) { result({i[0], std::lround(x[1](i))}) += x[2](i); });
  return result;
}

}  // namespace

Cases indexing_cases() {
  const Input table = real({4, 5});
  return {
      {"index_select",
       {table, integers({7}, 0, 5)},
       COMPUTE(index_select(x[0], 1, x[1])),
       by_index({4, 7}, ELEMENT(x[0]({i[0], std::lround(x[1](i))})))},
      {"index_select of nothing",
       {table, integers({0}, 0, 4)},
       COMPUTE(index_select(x[0], 0, x[1])),
       constant({0, 5}, {})},
      {"gather",
       {table, integers({6, 3}, 0, 4)},
       COMPUTE(gather(x[0], 0, x[1])),
       by_index({6, 3}, ELEMENT(x[0]({std::lround(x[1](i)), i[1]})))},
      {"gather of bools",
       {mask({9}), integers({5}, 0, 9)},
       COMPUTE(gather(x[0], 0, x[1])),
       by_index({5}, ELEMENT(x[0]({std::lround(x[1](i))})))},
      {"scatter_add",
       {table, integers({3, 8}, 0, 5), real({3, 8})},
       COMPUTE(scatter_add(x[0], 1, x[1], x[2])),
       scatter_columns},
      {"embedding",
       {integers({2, 150}, 0, 4), table},
       COMPUTE(embedding(x[0], x[1])),
       by_index({2, 150, 5}, ELEMENT(x[1]({std::lround(x[0]({i[0], i[1]})), i[2]})))},
      {"one_hot",
       {integers({6}, 0, 4)},
       COMPUTE(one_hot(x[0], 4)),
       by_index({6, 4}, ELEMENT(x[0]({i[0]}) == i[1]))},
      {"cat",
       {table, real({4, 0}), real({4, 2})},
       COMPUTE(cat(x, -1)),
       by_index({4, 7}, ELEMENT(i[1] < 5 ? x[0](i) : x[2]({i[0], i[1] - 5})))},
      {"cat of mixed dtypes",
       {real({2}), integers({3}, 0, 9)},
       COMPUTE(cat(x)),
       by_index({5}, ELEMENT(i[0] < 2 ? x[0](i) : x[1]({i[0] - 2})))},
      {"stack",
       {table, table, table},
       COMPUTE(stack(x, 1)),
       by_index({4, 3, 5}, ELEMENT(x[i[1]]({i[0], i[2]})))},
      {"flip", {table}, COMPUTE(flip(x[0], -1)), by_index({4, 5}, ELEMENT(x[0]({i[0], 4 - i[1]})))},
      {"tril", {table}, COMPUTE(tril(x[0])), by_index({4, 5}, ELEMENT(i[1] <= i[0] ? x[0](i) : 0))},
      {"triu",
       {table},
       COMPUTE(triu(x[0], 1)),
       by_index({4, 5}, ELEMENT(i[1] > i[0] ? x[0](i) : 0))},
  };
}

}  // namespace stepscope::test
