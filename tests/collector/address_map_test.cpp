#include "collector/pytorch/bridge/address_map.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace stepscope::bridge {
namespace {

TEST(AddressMap, AgreesWithAStandardMap) {
  AddressMap<int> ours;
  std::map<std::uintptr_t, int> right;
  std::mt19937 chance{1};
  for (int round = 0; round < 100'000; ++round) {
    const std::uintptr_t key = 64 * (1 + chance() % 7000);
    auto* const found = ours.find(key);
    ASSERT_EQ(found != nullptr ? found->value : -1, right.contains(key) ? right.at(key) : -1);
    if (chance() % 2 == 0) {
      ASSERT_EQ(ours.set(key, right[key] = round).key, found != nullptr ? key : 0);
    } else if (right.erase(key) > 0) {
      ours.erase(found);
    }
  }
  decltype(right) listed;
  ours.for_each([&](std::uintptr_t key, int value) { listed[key] = value; });
  EXPECT_EQ(ours.size(), right.size());
  EXPECT_EQ(listed, right);
}

}  // namespace
}  // namespace stepscope::bridge
