// Compiled and eager calls of random programs agree. STEPSCOPE_TEST_SEEDS sets how many to try.
#include <cmath>
#include <cstdlib>
#include <random>

#include "tests/engine/compile/compile_events.h"
#include "tests/engine/compile/random_program.h"
#include "tests/engine/needs_gpu.h"

namespace stepscope::test {
namespace {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensors(const Tensor&, const Tensor&, double)>;

// What varies from one call of a program to the next.
struct Call {
  std::uint32_t seed;
  std::int64_t rows;
  int second_argument;
  double number;
};

// All that a caller can see afterwards.
struct Outcome {
  Tensors values;
  Tensors gradients;  // Empty if the program changed a tensor that its backward pass needs.
};

Tensor second_argument(int kind, const Tensor& first, const Tensor& row) {
  switch (kind) {
    case 0: return first;
    case 1: return first[0];
    case 2: return clone(row.detach());
    default: return clone(row);
  }
}

Outcome run(const Function& function, const Call& call, const Tensor& weight) {
  manual_seed(call.seed);
  const TensorOptions there{.device = weight.device()};
  const Tensors leaves{randn({call.rows, 3}, there).set_requires_grad(),
                       randn({3}, there).set_requires_grad(), weight};
  copy_(weight.detach(), randn({3}, there));
  weight.set_grad({});
  const Tensor first = clone(leaves[0]);
  const Tensor second = second_argument(call.second_argument, first, leaves[1]);

  Outcome outcome{function(first, second, call.number)};
  outcome.values.insert(outcome.values.end(), {first, second, rand({1}, there)});
  Tensor loss = zeros({}, there);
  for (const Tensor& value : outcome.values) loss = loss + sum(value * randn_like(value));
  try {
    if (loss.requires_grad()) loss.backward();
    for (const Tensor& leaf : leaves) outcome.gradients.push_back(leaf.grad());
  } catch (const std::invalid_argument& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("was changed in place"));
  }
  return outcome;
}

void expect_same(const Outcome& compiled, const Outcome& eager) {
  ASSERT_EQ(compiled.values.size(), eager.values.size());
  for (std::size_t index = 0; index < eager.values.size(); ++index) {
    EXPECT_EQ(compiled.values[index].to_vector(), eager.values[index].to_vector());
    EXPECT_EQ(compiled.values[index].shape(), eager.values[index].shape());
    EXPECT_EQ(compiled.values[index].strides(), eager.values[index].strides());
    EXPECT_EQ(compiled.values[index].requires_grad(), eager.values[index].requires_grad());
  }
  ASSERT_GE(compiled.gradients.size(), eager.gradients.size());
  for (std::size_t leaf = 0; leaf < eager.gradients.size(); ++leaf) {
    const Tensor& expected = eager.gradients[leaf];
    ASSERT_EQ(compiled.gradients[leaf].defined(), expected.defined());
    if (!expected.defined()) continue;
    // The parts of a gradient may be added in another order.
    const double tolerance = 1e-5 * (1 + max(abs(expected)).item());
    EXPECT_TRUE(allclose(compiled.gradients[leaf], expected, 0, tolerance))
        << compiled.gradients[leaf] << " is not " << expected;
  }
}

void check_random_programs(Device device, int default_seeds, int calls) {
  const char* const wanted = std::getenv("STEPSCOPE_TEST_SEEDS");
  const int seeds = wanted ? std::stoi(wanted) : default_seeds;
  std::int64_t graph_runs = 0;
  std::int64_t backward_passes = 0;
  for (int seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const Tensor weight = zeros({3}, {.device = device, .requires_grad = true});
    const auto program = [&](const Tensor& first, const Tensor& second, double number) {
      return run_random_program(seed, {second, first}, weight, number);
    };
    const auto compiled = compile("program", program, {}, {.max_variants = calls});
    std::mt19937 random(seed);
    Call call{};
    for (int index = 0; index < calls; ++index) {
      if (index % 2 == 0) call.rows = 1 + random() % 4;
      if (index % 6 == 0) call.second_argument = static_cast<int>(random() % 5);
      call.number = index < 8 ? 0.5 : -2;
      call.seed = random();
      const Outcome eager = run(program, call, weight);
      expect_same(run(compiled, call, weight), eager);
      backward_passes += !eager.gradients.empty();
    }
    EXPECT_EQ(compiled.stats().graph_breaks, 0);
    graph_runs += calls - compiled.stats().traces;
  }
  // Or the test would say little about graphs, or about gradients.
  EXPECT_GE(graph_runs, seeds * calls / 2);
  EXPECT_GE(backward_passes, seeds * calls / 2);
}

TEST(RandomPrograms, GiveTheSameValuesAndGradientsCompiledAndEager) {
  check_random_programs(Device::cpu(), 500, 12);
}

using CudaRandomPrograms = NeedsGpu;

// Each new layout and number costs a run of NVRTC, so there are fewer of them.
TEST_F(CudaRandomPrograms, GiveTheSameValuesAndGradientsCompiledAndEager) {
  check_random_programs(Device::cuda(), 3, 4);
}

}  // namespace
}  // namespace stepscope::test
