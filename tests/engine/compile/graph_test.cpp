// What a compiled call runs, and how it looks in a recording.
#include <tuple>

#include "tests/engine/compile/compile_events.h"

namespace stepscope {
namespace {

TEST(Fusion, MakesOneKernelForwardAndOneBackward) {
  const auto f = compile("f", [](const Tensor& x) { return tanh(relu(x * 2 + 1) * x); });
  const Tensor x = randn({3000}, {.requires_grad = true});
  const Tensor gradient = ones({3000});
  f(x);
  EXPECT_THAT(operators_run([&] { f(x).backward(gradient); }),
              ElementsAre("fused_mul_add_relu_tanh", "fused_mul_add_relu_tanh_grad"));
  EXPECT_THAT(record_and_query([&] { f(x); },
                               "SELECT shapes || flops || '|' || bytes FROM spans "
                               "WHERE kind = 'operator'"),
              ElementsAre("[[3000]]15000|24000"));
}

TEST(Fusion, AllowsTheChangesInPlaceThatEagerCodeDoes) {
  const auto f = compile("f", [](const Tensor& x) { return square(x + 1) * 2; });
  for (int call = 0; call < 2; ++call) {
    const Tensor leaf = full({}, 2.0, {.requires_grad = true});
    const Tensor x = clone(leaf);
    const Tensor result = f(x);
    zero_(x);
    result.backward();
    EXPECT_EQ(leaf.grad().item(), 12);
  }
}

TEST(Fusion, IsExactOnLargeBroadcastTensorsOfEveryPrecision) {
  const auto chain = [](const Tensor& x, const Tensor& row) {
    return where(x > row, sigmoid(x * row), x / 3) + 1;
  };
  const auto f = compile("f", chain);
  for (const DType dtype : {DType::f32, DType::bf16, DType::f16}) {
    const Tensor x = transpose(randn({301, 257}, {dtype}));
    const Tensor row = randn({301}, {dtype});
    f(x, row);
    EXPECT_TRUE(equal(f(x, row), chain(x, row)));
    EXPECT_EQ(f(x, row).strides(), chain(x, row).strides());
  }
}

TEST(Graphs, WriteOverASpentValueUnlessTheBackwardPassNeedsIt) {
  const Tensor x = randn({5, 5}, {.requires_grad = true});
  const auto allocations = [&](Tensor (*activation)(const Tensor&)) {
    const auto f = compile("f", [=](const Tensor& m) { return activation(matmul(m, m)); });
    f(x);
    return record_and_query(
        [&] { f(x); },
        "SELECT operator FROM allocations WHERE bytes = 100 AND NOT preexisting ORDER BY start_ns");
  };
  EXPECT_THAT(allocations(relu), ElementsAre("matmul"));
  EXPECT_THAT(allocations(gelu), ElementsAre("matmul", "gelu"));
}

TEST(DeadWork, IsDroppedButStillUsesUpItsRandomNumbers) {
  const auto noisy = [](const Tensor& x) {
    add_(matmul(x, randn_like(x)), 1);
    return rand_like(x);
  };
  const auto f = compile("f", noisy);
  const Tensor x = ones({2, 2});
  const Tensor first = f(x);
  EXPECT_FALSE(equal(f(x), first));
  EXPECT_THAT(operators_run([&] { f(x); }), ElementsAre("rand"));
  manual_seed(3);
  const Tensor expected = noisy(x);
  manual_seed(3);
  EXPECT_TRUE(equal(f(x), expected));
}

TEST(Results, MayBeSeveralAndMayAliasTheArguments) {
  const auto f = compile(
      "f", [](const Tensor& x, const Tensor& unset) { return std::tuple{x, x[0], x * 2, unset}; });
  for (int call = 0; call < 2; ++call) {
    const Tensor x = ones({2});
    const auto [same, first, doubled, unset] = f(x, Tensor{});
    fill_(first, 5);
    EXPECT_TRUE(same.is_same(x));
    EXPECT_THAT(x.to_vector(), ElementsAre(5, 1));
    EXPECT_THAT(doubled.to_vector(), ElementsAre(2, 2));
    EXPECT_FALSE(unset.defined());
  }
  EXPECT_EQ(f.stats().eager_calls, 0);
}

TEST(Recordings, OfACompiledModelMatchThoseOfTheEagerOne) {
  nn::Sequential model{nn::Embedding{5, 4}, nn::Sequential{nn::Linear{4, 3}, nn::GELU{}}};
  const auto compiled = compile(model);
  const auto describe = [&](const auto& forward, const std::string& sql) {
    for (const Tensor& parameter : model.parameters()) parameter.set_grad({});
    return record_and_query([&] { sum(forward(full({6}, 2))).backward(); }, sql);
  };
  compiled(full({6}, 2));
  for (const std::string sql :
       {"SELECT json_array(name, module, shapes, flops, forward) FROM spans "
        "WHERE name != 'compiled Sequential' ORDER BY start_ns",
        "SELECT json_array(bytes, category, module) FROM allocations WHERE NOT preexisting "
        "ORDER BY start_ns"}) {
    const std::vector<std::string> expected = describe(model, sql);
    EXPECT_GT(expected.size(), 8);
    EXPECT_EQ(describe(compiled, sql), expected);
  }
}

TEST(Recordings, ShowCompilingAsASpanWithTheUsersLine) {
  const int line = __LINE__ + 1;
  const auto f = compile("f", [](const Tensor& x) { return -x * 2; });
  EXPECT_THAT(record_and_query(
                  [&] { f(f(ones({2}))); },
                  "SELECT name || ' ' || file || ':' || line FROM spans WHERE role = 'compile'"),
              ElementsAre(testing::MatchesRegex("compile f .*_test.cpp:" + std::to_string(line))));
}

}  // namespace
}  // namespace stepscope
