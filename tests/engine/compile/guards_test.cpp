// When a function is compiled again, and what the trace says about why.
#include <stepscope/precision.hpp>

#include <cmath>
#include <thread>

#include "tests/engine/compile/compile_events.h"
#include "tests/engine/expect_error.h"

namespace stepscope {
namespace {

Tensor scaled_sum(const Tensor& left, const Tensor& right, double gain) {
  return (left + right) * gain;
}

class Guards : public testing::Test {
 protected:
  // The recompiles that follow a first call with `x`, `y` and 7.5.
  std::vector<std::string> recompiles(const std::function<void()>& second_call) {
    f.reset();
    f(x, y, 7.5);
    return compile_events("recompile", second_call);
  }

  Compiled<decltype(&scaled_sum)> f = compile("f", scaled_sum, {"left", "right", "gain"});
  Tensor x = ones({2, 2});
  Tensor y = ones({2, 2});
};

TEST_F(Guards, NameTheArgumentWithItsOldAndNewValue) {
  EXPECT_THAT(recompiles([&] { f(zeros({2, 2}), y, 7.5); }), ElementsAre());
  EXPECT_THAT(recompiles([&] { f(x, y, 15.0); }), ElementsAre("value|`gain`: 7.5, now 15"));
  EXPECT_THAT(recompiles([&] { f(x, ones({2}), 7.5); }),
              ElementsAre("shape|`right.shape`: [2, 2], now [2]"));
  EXPECT_THAT(recompiles([&] { f(transpose(x), y, 7.5); }),
              ElementsAre("layout|`left.strides`: [2, 1], now [1, 2]"));
  EXPECT_THAT(recompiles([&] { f(to(x, DType::bf16), y, 7.5); }),
              ElementsAre("dtype|`left.dtype`: f32, now bf16"));
  EXPECT_THAT(recompiles([&] { f(to(x, Device::meta()), to(y, Device::meta()), 7.5); }),
              ElementsAre("device|`left.device`: cpu, now meta"));
  EXPECT_THAT(recompiles([&] { f(clone(x).set_requires_grad(), y, 7.5); }),
              ElementsAre("grad-mode|`left.requires_grad`: false, now true"));
  EXPECT_THAT(recompiles([&] { f(x, x, 7.5); }),
              ElementsAre("identity|`right`: a tensor of its own, now the same as left"));
}

TEST_F(Guards, CoverTheSettings) {
  EXPECT_THAT(recompiles([&] { NoGrad{}, f(x, y, 7.5); }),
              ElementsAre("grad-mode|`grad mode`: true, now false"));
  EXPECT_THAT(recompiles([&] { Autocast{DType::bf16}, f(x, y, 7.5); }),
              ElementsAre("global-state|`autocast`: f32, now bf16"));
  EXPECT_THAT(recompiles([&] {
                set_matmul_precision(MatmulPrecision::tf32);
                f(x, y, 7.5);
                set_matmul_precision(MatmulPrecision::fp32);
              }),
              ElementsAre("global-state|`matmul precision`: fp32, now tf32"));
}

TEST_F(Guards, CompareNumbersByTheirBits) {
  for (const double gain : {std::nan(""), std::nan(""), 0.0, -0.0}) f(x, y, gain);
  EXPECT_EQ(f.stats().variants, 3);
}

TEST_F(Guards, StopAtTheLimitWithOneWarningAndKeepTheirVariants) {
  testing::internal::CaptureStderr();
  const auto events = record_and_query(
      [&] {
        for (int gain = 0; gain < 11; ++gain) EXPECT_EQ(sum(f(x, y, gain)).item(), 8 * gain);
      },
      "SELECT action || count(*) FROM compiles WHERE function = 'f' AND "
      "location LIKE '%guards_test.cpp:%' GROUP BY action ORDER BY min(start_ns)");
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("stepscope: f [^\n]*limit of 8[^\n]*`gain`: 7, now 8\n"));
  EXPECT_THAT(events, ElementsAre("compile1", "recompile7", "limit-hit1", "eager-fallback3"));
  EXPECT_THAT(operators_run([&] { f(x, y, 3); }), ElementsAre("fused_add_mul"));
  EXPECT_ERROR(compile("f", scaled_sum, {}, {.max_variants = 0}), "compile: max_variants must be");
}

TEST(DynamicShapes, TakeOneRecompileAndAreRightForAFunctionThatReadsTheSize) {
  const auto by_size = [](const Tensor& x) { return x.size(0) % 2 ? x * x.size(0) + 1 : -x; };
  const auto f = compile("f", by_size, {"x"});
  const auto every_size_twice = [&] {
    for (int call = 0; call < 40; ++call) {
      const Tensor x = randn({call % 20, 3});
      EXPECT_TRUE(equal(f(x), by_size(x)));
    }
  };
  EXPECT_THAT(compile_events("recompile", every_size_twice),
              ElementsAre("shape|`x.shape`: [0, 3], now [1, 3]"));
  EXPECT_EQ(f.stats().traces, 20);
  f(randn({5, 4}));
  EXPECT_EQ(f.stats().variants, 3);
}

TEST(DynamicShapes, CanBeTurnedOff) {
  const auto f = compile("f", [](const Tensor& x) { return -x; }, {}, {.dynamic = false});
  for (int size = 1; size <= 5; ++size) f(ones({size}));
  EXPECT_EQ(f.stats().variants, 5);
}

TEST(Captures, AreSeenWhenUpdatedOrReplaced) {
  Tensor weight = full({2}, 2.0);
  const auto f = compile("f", [&](const Tensor& x) { return sum(x * weight); });
  const Tensor x = ones({2});
  EXPECT_EQ(f(x).item(), 4);
  fill_(weight, 3);
  EXPECT_EQ(f(x).item(), 6);
  weight.set_data(full({2}, 4.0));
  EXPECT_EQ(f(x).item(), 8);
  EXPECT_EQ(f.stats().traces, 1);

  const Tensor still_alive = weight;
  weight = full({2}, 5.0);
  EXPECT_THAT(compile_events("recompile", [&] { EXPECT_EQ(f(x).item(), 10); }),
              ElementsAre("identity|`captured tensor`: f32[2], now another f32[2]"));
  weight.set_data(full({3, 2}, 1.0));
  EXPECT_EQ(f(x).item(), 6);
}

TEST(Captures, AreToldFromAnArgumentThatIsTheSameTensor) {
  const Tensor weight = full({}, 3.0);
  const auto f = compile("f", [&](const Tensor& x) { return x - weight; });
  EXPECT_EQ(f(weight).item(), 0);
  EXPECT_EQ(f(full({}, 5.0)).item(), 2);
  EXPECT_EQ(f.stats().traces, 1);
}

TEST(Captures, FollowAModuleThatIsReplacedWhileItsOldWeightsLive) {
  nn::Sequential model{nn::Linear{2, 2}};
  const std::vector<Tensor> held = model.parameters();
  const auto compiled = compile(model);
  const Tensor x = randn({3, 2});
  compiled(x);
  model = nn::Sequential{nn::Linear{2, 2}, nn::Tanh{}};
  EXPECT_TRUE(equal(compiled(x), model(x)));
}

TEST(Captures, FollowAModuleThatWasMovedAwayOrGainedAParameter) {
  nn::Sequential model{nn::Linear{2, 2, {.bias = false}}};
  const auto compiled = compile(model);
  const Tensor x = randn({3, 2});
  nn::Sequential other{nn::Linear{2, 2, {.bias = false}}};
  compiled(x);
  std::swap(model, other);
  EXPECT_TRUE(equal(compiled(x), model(x)));
  model.at<nn::Linear>(0).bias = nn::Parameter::ones({2});
  EXPECT_TRUE(equal(compiled(x), model(x)));
}

TEST(Captures, IncludeATensorThatIsOnlyMeasured) {
  Tensor ruler = ones({2});
  const auto f = compile("f", [&](const Tensor& x) { return x * ruler.size(0); });
  EXPECT_EQ(f(ones({})).item(), 2);
  ruler = ones({5});
  EXPECT_EQ(f(ones({})).item(), 5);
  ruler.set_data(ones({7}));
  EXPECT_EQ(f(ones({})).item(), 7);
}

TEST(Captures, ThatKeepBeingReplacedHitTheLimit) {
  Tensor gain;
  const auto f = compile("f", [&](const Tensor& x) { return x * gain; }, {}, {.max_variants = 3});
  const auto replace_often = [&] {
    for (int call = 0; call < 10; ++call) {
      gain = full({}, call);
      EXPECT_EQ(f(ones({})).item(), call);
    }
  };
  EXPECT_EQ(compile_events("recompile", replace_often).size(), 2U);
  EXPECT_EQ(f.stats().traces, 4);
}

TEST(DynamicShapes, RecordEachGraphAndRunEagerlyPastTheSizesThatTheyKeep) {
  const auto f = compile("f", [](const Tensor& x) { return -x; });
  const auto cycle = [&] {
    for (int call = 0; call < 400; ++call) f(ones({2 + call % 200}));
  };
  EXPECT_EQ(compile_events("compile", cycle).size(), 128U);
  EXPECT_EQ(f.stats().traces, 129);
}

TEST(Captures, IncludeTheTrainingMode) {
  nn::Sequential model{nn::Linear{3, 4}, nn::BatchNorm{4}, nn::Dropout{0.5}};
  nn::Sequential twin = model;
  const auto compiled = compile(model);
  const auto alternate = [&] {
    for (int step = 0; step < 8; ++step) {
      model.train(step % 2 == 0);
      twin.train(step % 2 == 0);
      const Tensor x = randn({5, 3});
      manual_seed(step);
      const Tensor expected = twin(x);
      manual_seed(step);
      EXPECT_TRUE(equal(compiled(x), expected));
    }
  };
  EXPECT_THAT(compile_events("recompile", alternate),
              ElementsAre("global-state|`module mode`: train, now eval"));
  EXPECT_EQ(compiled.stats().traces, 2);
  for (const auto& [name, state] : twin.state_dict()) {
    EXPECT_TRUE(equal(model.state_dict().at(name), state)) << name;
  }
}

TEST(Threads, ShareVariantsAndGetTheirOwnResults) {
  const Tensor weight = ones({3}, {.requires_grad = true});
  const auto f = compile("f", [&](const Tensor& x, int gain) { return sum(x * weight * gain); });
  std::vector<std::jthread> threads(4);
  for (int number = 0; std::jthread& thread : threads) {
    thread = std::jthread{[&, value = number++] {
      for (int call = 0; call < 200; ++call) {
        const Tensor total = f(full({3}, 1.0 * value), call % 4);
        EXPECT_EQ(total.item(), 3 * value * (call % 4));
        total.backward();
      }
    }};
  }
  threads.clear();
  EXPECT_EQ(f.stats().variants, 4);
  EXPECT_EQ(weight.grad()[0].item(), 6 * 6 * 50);
}

}  // namespace
}  // namespace stepscope
