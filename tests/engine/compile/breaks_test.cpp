// What cannot be a graph still gives right results, once, and is recorded.
#include <stdexcept>

#include "tests/engine/compile/compile_events.h"
#include "tests/engine/expect_error.h"

namespace stepscope {
namespace {

std::vector<std::string> breaks_of(const std::function<Tensor(const Tensor&)>& function) {
  return compile_events("graph-break", [&] { compile("f", function)(ones({2})); });
}

TEST(Breaks, KeepResultsRightAndRunNoSideEffectTwice) {
  const Tensor calls = zeros({});
  const auto f = compile("f", [&](const Tensor& x) {
    calls += 1;
    return sum(x).item() > 0 ? x * 2 : x - 1;
  });
  const auto fallbacks = compile_events("eager-fallback", [&] {
    EXPECT_EQ(f(full({}, 3.0)).item(), 6);
    EXPECT_EQ(f(full({}, -3.0)).item(), -4);
  });
  EXPECT_THAT(fallbacks, ElementsAre("item needs a tensor's values on the host"));
  EXPECT_EQ(calls.item(), 2);
  EXPECT_EQ(f.stats().graph_breaks, 1);
}

TEST(Breaks, NameTheirCause) {
  EXPECT_THAT(breaks_of([](const Tensor& x) { return equal(x, x) ? x : -x; }),
              ElementsAre("equal: item needs a tensor's values on the host"));
  EXPECT_THAT(breaks_of([](const Tensor& x) { return x * tensor({1, 2}); }),
              ElementsAre("tensor takes values from the host"));
  EXPECT_THAT(breaks_of([](const Tensor& x) { return x * default_generator().next_uniform(); }),
              ElementsAre("Generator draws a number on the host"));
  EXPECT_THAT(breaks_of([](const Tensor& x) {
                Generator own;
                return rand_like(x, own);
              }),
              ElementsAre("rand draws from a generator that the graph could outlive"));
  const CustomFunction twice{
      [](const auto& inputs) { return inputs[0] * 2; },
      [](const Tensor& gradient, const auto&, const auto&) { return std::vector{gradient * 2}; }};
  EXPECT_THAT(breaks_of([&](const Tensor& x) { return apply_custom("twice", twice, {x}); }),
              ElementsAre("twice is a custom function, which cannot be traced"));
  const Tensor weight = ones({2}, {.requires_grad = true});
  EXPECT_THAT(breaks_of([&](const Tensor& x) {
                sum(x * weight).backward();
                return x;
              }),
              ElementsAre("backward cannot be traced"));
}

TEST(Breaks, IncludeStoringATensor) {
  Tensor total = zeros({});
  Tensor latest;
  const auto add_up = compile("add_up", [&](const Tensor& x) { return total = total + x; });
  const auto remember = compile("remember", [&](const Tensor& x) { latest = x; });
  for (const double value : {1, 2, 3}) {
    add_up(full({}, value));
    remember(full({}, value));
  }
  EXPECT_EQ(total.item(), 6);
  EXPECT_EQ(latest.item(), 3);
}

TEST(Breaks, IncludeAnArgumentThatAliasesWhatTheFunctionChanges) {
  const Tensor counter = zeros({});
  const auto f = compile("f", [&](const Tensor& x) {
    counter += 1;
    return x * 2 + 1;
  });
  f(ones({}));
  EXPECT_EQ(f(counter).item(), 5);
  EXPECT_EQ(f.stats().eager_calls, 1);
}

TEST(Tracing, ThatThrowsKeepsNothing) {
  bool fails = true;
  const auto f = compile("f", [&](const Tensor& x) {
    Tensor result = x * 2;
    if (fails) throw std::runtime_error{"failed"};
    return result;
  });
  EXPECT_ERROR(f(ones({})), "failed");
  EXPECT_EQ(f.stats().variants, 0);
  fails = false;
  for (const double value : {1, 2}) EXPECT_EQ(f(full({}, value)).item(), 2 * value);
  EXPECT_EQ(f.stats().traces, 1);
}

TEST(Tracing, LeavesErrorsInTheDataToEachCall) {
  const Tensor weight = ones({3, 2});
  const auto f = compile("f", [&](const Tensor& index) { return embedding(index, weight); });
  f(full({1}, 2));
  EXPECT_ERROR(f(full({1}, 3)), "embedding: gather: ");
}

TEST(Tracing, TakesInAnInnerCompiledFunction) {
  const auto inner = compile("inner", [](const Tensor& x) { return x * 2; });
  const auto outer = compile("outer", [&](const Tensor& x) { return inner(x) + 1; });
  const Tensor x = ones({});
  outer(x);
  EXPECT_THAT(operators_run([&] { outer(x); }), ElementsAre("fused_mul_add"));
  EXPECT_EQ(inner.stats().variants, 0);
}

TEST(Tracing, RecordsACopyBetweenDevices) {
  const auto f = compile("f", [](const Tensor& x) { return to(x, Device::meta()); });
  EXPECT_THAT(compile_events("device-copy", [&] { f(ones({2})); }),
              ElementsAre("f32[2] is copied from cpu to meta"));
  EXPECT_EQ(f(ones({2})).device(), Device::meta());
}

}  // namespace
}  // namespace stepscope
