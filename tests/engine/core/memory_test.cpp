#include <stepscope/ops.hpp>

#include <thread>

#include "tests/engine/expect_error.h"

namespace stepscope {
namespace {

TEST(Allocator, CountsRequestedBytesAndReusesWhatIsFreed) {
  empty_cache();
  const std::int64_t allocated = memory_allocated();
  const std::int64_t reserved = memory_reserved();
  const void* first_address = nullptr;
  {
    const Tensor x = empty({1001});
    first_address = x.bytes().data();
    EXPECT_EQ(memory_allocated() - allocated, 4004);
    EXPECT_EQ(memory_reserved() - reserved, 4096);
  }
  EXPECT_EQ(memory_allocated(), allocated);
  EXPECT_EQ(empty({1010}).bytes().data(), first_address);
  empty_cache();
  EXPECT_EQ(memory_reserved(), reserved);
}

TEST(Allocator, AlignsBlocksAndWastesAtMostAQuarter) {
  for (std::int64_t bytes = 1; bytes < 20'000'000; bytes += bytes / 7 + 1) {
    empty_cache();
    const std::int64_t reserved = memory_reserved();
    const Tensor x = empty({bytes}, {DType::u8});
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(x.bytes().data()) % 64, 0);
    EXPECT_GE(memory_reserved() - reserved, bytes);
    EXPECT_LE(memory_reserved() - reserved, bytes + bytes / 4 + 63);
  }
}

TEST(Allocator, DoesNotHoardWhileSizesKeepChanging) {
  constexpr std::int64_t largest = std::int64_t{512} << 20;
  for (std::int64_t bytes = 1 << 20; bytes <= largest; bytes += bytes / 8) {
    empty({bytes}, {DType::u8});
  }
  EXPECT_LT(memory_reserved(), 4.5 * largest);
  empty_cache();
}

TEST(Allocator, SurvivesRunningOutOfMemory) {
  const std::int64_t allocated = memory_allocated();
  EXPECT_ERROR(empty({std::int64_t{1} << 58}), "empty: cpu is out of memory: asked for");
  EXPECT_EQ(memory_allocated(), allocated);
  EXPECT_EQ(sum(ones({5})).item(), 5);
}

TEST(Allocator, LetsThreadsFreeEachOthersTensors) {
  const std::int64_t allocated = memory_allocated();
  std::vector<Tensor> made(2000);
  for (Tensor& tensor : made) tensor = ones({17});
  std::thread other{[&] { made.clear(); }};
  for (int count = 0; count < 2000; ++count) EXPECT_EQ(sum(ones({17})).item(), 17);
  other.join();
  EXPECT_EQ(memory_allocated(), allocated);
}

TEST(Roles, FollowFromHowATensorIsUsed) {
  const Tensor batch = ones({2, 3});
  const Tensor weight = ones({4, 3}, {.requires_grad = true});
  EXPECT_EQ(batch.role(), MemoryRole::temporary);
  EXPECT_EQ(weight.role(), MemoryRole::parameter);
  const Tensor hidden = linear(batch, weight);
  EXPECT_EQ(batch.role(), MemoryRole::input);
  EXPECT_EQ((batch * 2).role(), MemoryRole::input);
  EXPECT_EQ(hidden.role(), MemoryRole::activation);
  sum(hidden).backward();
  EXPECT_EQ(weight.grad().role(), MemoryRole::gradient);
  EXPECT_EQ(memory_allocated(MemoryRole::gradient), weight.nbytes());
  EXPECT_EQ(memory_allocated(MemoryRole::autograd_detail), 0);

  const NoGrad no_grad;
  EXPECT_EQ(linear(batch, weight).role(), MemoryRole::activation);
  EXPECT_EQ((weight * 2).role(), MemoryRole::temporary);
}

TEST(Roles, ThatAreDeclaredAreNeverOverruled) {
  const Tensor state = [] {
    const MemoryRoleScope scope{MemoryRole::optimizer_state};
    return zeros({3});
  }();
  const Tensor scratch = ones({3});
  scratch[0].declare_role(MemoryRole::temporary);
  const Tensor result = ones({3}, {.requires_grad = true}) * state * scratch;
  EXPECT_EQ(state.role(), MemoryRole::optimizer_state);
  EXPECT_EQ(scratch.role(), MemoryRole::temporary);
  EXPECT_EQ(result.role(), MemoryRole::activation);
}

}  // namespace
}  // namespace stepscope
