// Generated kernels give exactly what the built ones do, over several blocks and in every layout.
#include <cmath>
#include <numeric>

#include "tests/engine/compile/compile_events.h"
#include "tests/engine/needs_gpu.h"

namespace stepscope::test {
namespace {

using CudaFusion = NeedsGpu;

constexpr Device gpu = Device::cuda();

Tensor chain(const Tensor& x, const Tensor& y) { return where(x > y, x * y + x, x / 3); }

void expect_fused_as_eager(const Tensor& x, const Tensor& y) {
  const auto compiled = compile("chain", chain);
  compiled(x, y);
  Tensor fused;
  EXPECT_THAT(operators_run([&] { fused = compiled(x, y); }),
              testing::Contains(testing::StartsWith("fused")));
  const std::vector<float> actual = fused.to_vector();
  const std::vector<float> expected = chain(x, y).to_vector();
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t index = 0; index < actual.size(); ++index) {
    if (std::isnan(actual[index]) && std::isnan(expected[index])) continue;
    ASSERT_EQ(actual[index], expected[index]) << "element " << index;
  }
}

TEST_F(CudaFusion, ReadsPackedBroadcastAndStridedInputs) {
  const Tensor sheet = randn({40, 72}, {.device = gpu});
  expect_fused_as_eager(sheet, sheet[1]);
  expect_fused_as_eager(slice(sheet, 1, 0, 39), transpose(slice(slice(sheet, 0, 1), 1, 1, 41)));
}

// Generated kernels have conversions of their own.
TEST_F(CudaFusion, RoundsEvery16BitFloatAsTheBuiltKernelsDo) {
  std::vector<std::uint16_t> patterns(65536);
  std::iota(patterns.begin(), patterns.end(), 0);
  for (const DType dtype : {DType::bf16, DType::f16}) {
    const Tensor all =
        from_bytes(std::as_bytes(std::span{patterns}), {65536}, dtype, {.device = gpu});
    expect_fused_as_eager(all, randn({65536}, {dtype, gpu}));
  }
}

}  // namespace
}  // namespace stepscope::test
