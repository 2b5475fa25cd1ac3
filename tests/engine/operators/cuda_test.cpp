// The cases on a GPU, or on the host rig.
#include <gmock/gmock.h>

#include "tests/engine/needs_gpu.h"
#include "tests/engine/operators/trial.h"

namespace stepscope::test {
namespace {

class CudaOperators : public NeedsGpu, public testing::WithParamInterface<Setting> {};

TEST_P(CudaOperators, MatchTheirReferences) { check_all_cases(GetParam()); }

TEST_P(CudaOperators, MatchTheCpuOnEveryPath) { compare_with_cpu(gpu_path_cases(), GetParam()); }

constexpr Device gpu = Device::cuda();

INSTANTIATE_TEST_SUITE_P(Cuda, CudaOperators,
                         testing::Values(Setting{gpu}, Setting{gpu, DType::f32, true},
                                         Setting{gpu, DType::bf16}, Setting{gpu, DType::f16, true}),
                         [](const auto& each) { return name_of(each.param); });

using CudaIndexing = NeedsGpu;

TEST_F(CudaIndexing, ABadIndexTouchesNothingAndThrowsAtTheNextWait) {
  const Tensor table = ones({5}, {.device = gpu});
  for (const std::int64_t bad : {-1, 5}) {
    const Tensor index = tensor(std::vector<std::int64_t>{0, bad}, {2}, {.device = gpu});
    const auto names_the_index = testing::ThrowsMessage<std::out_of_range>(
        testing::HasSubstr("index " + std::to_string(bad) + " is out of range"));
    EXPECT_THAT([&] { gather(table, 0, index).to_vector(); }, names_the_index);
    EXPECT_THAT([&] { embedding(index, ones({5, 8}, {.device = gpu})).to_vector(); },
                names_the_index);
    const Tensor sums = scatter_add(table, 0, index, slice(table, 0, 0, 2));
    EXPECT_THAT([] { cuda::synchronize(); }, names_the_index);
    EXPECT_THAT(sums.to_vector(), testing::ElementsAre(2, 1, 1, 1, 1));
  }
}

}  // namespace
}  // namespace stepscope::test
