#include "collector/pytorch/bridge/address_map.h"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>

namespace stepscope::bridge {
namespace {

TEST(AddressMap, AgreesWithAStandardMap) {
  const std::array<char, 300> memory{};
  AddressMap<int> ours;
  std::map<std::pair<int, const void*>, int> right;
  std::mt19937 chance{1};
  for (int round = 0; round < 20'000; ++round) {
    const Address address{static_cast<int>(chance() % 2) - 1, &memory.at(chance() % memory.size())};
    const std::pair key{address.device, address.pointer};
    const int* found = ours.find(address);
    ASSERT_EQ(found != nullptr ? *found : -1, right.contains(key) ? right.at(key) : -1);
    if (chance() % 2 == 0) {
      ours.set(address, right[key] = round);
    } else {
      ours.erase(address);
      right.erase(key);
    }
  }
  decltype(right) listed;
  ours.for_each([&](Address each, int value) { listed[{each.device, each.pointer}] = value; });
  EXPECT_EQ(listed, right);
}

}  // namespace
}  // namespace stepscope::bridge
