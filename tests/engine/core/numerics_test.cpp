// Promotion, rounding, and values at the edges of what a dtype holds.
#include <gmock/gmock.h>
#include <stepscope/ops.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <limits>

namespace stepscope {
namespace {

using testing::ElementsAre;
using testing::IsNan;

constexpr float infinity = std::numeric_limits<float>::infinity();

TEST(Promotion, FollowsPyTorch) {
  const auto of = [](DType dtype) { return ones({1}, {dtype}); };
  EXPECT_EQ((of(DType::bf16) + of(DType::f16)).dtype(), DType::f32);
  EXPECT_EQ((of(DType::i64) * of(DType::f16)).dtype(), DType::f16);
  EXPECT_EQ((of(DType::u8) + of(DType::boolean)).dtype(), DType::u8);
  EXPECT_EQ((of(DType::bf16) * 0.5).dtype(), DType::bf16);
  EXPECT_EQ((of(DType::bf16) * ones({})).dtype(), DType::bf16);
  EXPECT_EQ((of(DType::u8) + 1).dtype(), DType::u8);
  EXPECT_EQ((of(DType::u8) + 0.5).dtype(), DType::f32);
  EXPECT_EQ((of(DType::boolean) + 1).dtype(), DType::i64);
  EXPECT_EQ(exp(of(DType::i64)).dtype(), DType::f32);
  EXPECT_EQ(sum(of(DType::u8)).dtype(), DType::i64);
  EXPECT_EQ((of(DType::f32) > 0).dtype(), DType::boolean);
}

TEST(Integers, AreExactAndWrap) {
  constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();
  EXPECT_EQ((full({}, largest) - 1).item<std::int64_t>(), largest - 1);
  EXPECT_EQ((full({}, largest) + 1).item<std::int64_t>(), -largest - 1);
  EXPECT_EQ(full({}, 1e9 + 1, {DType::i64}).item<int>(), 1'000'000'001);
  EXPECT_EQ(arange(largest - 2, largest).numel(), 2);
  EXPECT_EQ((full({}, 200, {DType::u8}) * 2).item<int>(), 144);
}

TEST(SixteenBits, RoundToNearestEvenAndKeepSpecialValues) {
  const Tensor values = tensor({257, 259, 1e5, 0x1p-24, -infinity, NAN});
  EXPECT_THAT(to(values, DType::bf16).to_vector(),
              ElementsAre(256, 260, 99840, 0x1p-24, -infinity, IsNan()));
  EXPECT_THAT(to(values, DType::f16).to_vector(),
              ElementsAre(257, 259, infinity, 0x1p-24, -infinity, IsNan()));
  EXPECT_THAT(to(tensor({2049, 2051, 65519, 65520}), DType::f16).to_vector(),
              ElementsAre(2048, 2052, 65504, infinity));
}

TEST(SixteenBits, AccumulateInF32) {
  EXPECT_EQ(mean(full({100'000}, 3, {DType::f16})).item(), 3);
  EXPECT_LT(max(rand({100'000}, {DType::bf16})).item(), 1);
}

TEST(Functions, MatchTheCLibraryOverTheWholeLine) {
  std::vector<float> points{0, infinity, -infinity, NAN, 1, -1, 88.7f, 89, -100};
  for (int power = -140; power < 127; power += 3) {
    points.insert(points.end(), {std::ldexp(1.37f, power), std::ldexp(-1.81f, power)});
  }
  const auto check = [&](const char* name, Tensor (*ours)(const Tensor&), double (*exact)(double)) {
    const std::vector<float> results = ours(tensor(points)).to_vector();
    for (std::size_t index = 0; index < points.size(); ++index) {
      const auto wanted = static_cast<float>(exact(points[index]));
      const float error = std::isfinite(wanted) ? 3e-6f * std::abs(wanted) + 1e-37f : 0;
      EXPECT_THAT(results[index], testing::NanSensitiveFloatNear(wanted, error))
          << name << " of " << points[index];
    }
  };
  check("exp", exp, std::exp);
  check("log", log, std::log);
  check("log1p", log1p, std::log1p);
  check("sin", sin, std::sin);
  check("cos", cos, std::cos);
  check("tanh", tanh, std::tanh);
  check("erf", erf, std::erf);
  check("sqrt", sqrt, std::sqrt);
  check("round", round, std::rint);
  check("sigmoid", sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); });
}

TEST(Nan, IsNeverHidden) {
  const Tensor x = tensor({1, NAN, 3, 2});
  for (const Tensor& result : {max(x), min(x), relu(x)[1], clamp(x, 0, 1)[1], maximum(0, x)[1],
                               softmax(x)[0], max_pool2d(view(x, {1, 2, 2}), 2)}) {
    EXPECT_THAT(result.item(), IsNan());
  }
  EXPECT_EQ(argmax(x).item<int>(), 1);
  EXPECT_FALSE(equal(x, x));
}

TEST(Losses, StayFiniteAtTheExtremes) {
  EXPECT_THAT(softmax(tensor({1e4, 1e4, -infinity})).to_vector(), ElementsAre(0.5, 0.5, 0));
  EXPECT_EQ(logsumexp(tensor({-infinity, -infinity})).item(), -infinity);
  EXPECT_THAT(
      binary_cross_entropy(tensor({0, 1, 1}), tensor({1, 0, 1}), Reduction::none).to_vector(),
      ElementsAre(100, 100, 0));
  EXPECT_EQ(binary_cross_entropy_with_logits(tensor({-500}), tensor({1})).item(), 500);
  EXPECT_EQ(kl_div(tensor({-infinity}), tensor({0})).item(), 0);
}

TEST(Sums, KeepTheirDigitsOverManyElements) {
  EXPECT_NEAR(sum(full({10'000'000}, 0.1)).item(), 1e6, 2);
}

TEST(Threads, ChangeNeitherRandomNumbersNorSums) {
  const int usual = get_num_threads();
  const auto run_on = [](int threads) {
    set_num_threads(threads);
    Generator generator{5};
    return sum(randn({200'000, 3}, {}, generator), 0).to_vector();
  };
  EXPECT_EQ(run_on(1), run_on(3));
  set_num_threads(usual);
}

TEST(Generators, RepeatForASeedAndDifferOtherwise) {
  Generator generator{1};
  Generator neighbour{2};
  const Tensor first = randperm(20, {}, generator);
  EXPECT_FALSE(equal(first, randperm(20, {}, generator)));
  EXPECT_FALSE(equal(first, randperm(20, {}, neighbour)));
  generator.manual_seed(1);
  EXPECT_TRUE(equal(first, randperm(20, {}, generator)));
}

TEST(Threads, AForkedChildComputesOnOne) {
  const int threads = get_num_threads();
  set_num_threads(2);
  const auto compute = [] { return sum(matmul(ones({256, 256}), ones({256, 256})) * 2).item(); };
  const float expected = compute();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(compute() == expected ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  set_num_threads(threads);
}

}  // namespace
}  // namespace stepscope
