#include "trace/model/rank_set.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace stepscope::trace {
namespace {

TEST(RankSets, ReadEachWayToWriteOne) {
  for (const char* text : {"0-56/8", "[0, 8, 16, 24, 32, 40, 48, 56]", "[0, 8, ..., 56]"})
    EXPECT_EQ(RankSet::parse(text).value_or(RankSet{}).text(), "0-56/8") << text;
  EXPECT_EQ(RankSet({5, 16, 17, 18, 19}).text(), "5, 16-19");
  EXPECT_EQ(RankSet::parse("[]"), RankSet{});
}

TEST(RankSets, RefuseWhatIsNone) {
  for (const char* text : {"3, 1", "-1", "0-7/0", "0-7/2", "a", "0, ...", "...", "0-2000000000"})
    EXPECT_EQ(RankSet::parse(text), std::nullopt) << text;
}

TEST(RankSets, AnySetSurvivesItsText) {
  std::mt19937 random{1};  // NOLINT(cert-msc32-c, cert-msc51-cpp): the same sets in every run.
  for (int round = 0; round < 500; ++round) {
    std::vector<std::int64_t> ranks;
    for (std::int64_t rank = 0; rank < 40; rank += 1 + round % 3) {
      if (random() % 5 != 0) ranks.push_back(rank);
    }
    const RankSet set{ranks};
    ASSERT_EQ(RankSet::parse(set.text()), set) << set.text();
    ASSERT_EQ(set.all(), ranks);
    ASSERT_EQ(set.at(std::ssize(ranks) - 1), ranks.back());
    for (std::int64_t rank = -1; rank < 42; ++rank)
      ASSERT_EQ(set.contains(rank), std::ranges::binary_search(ranks, rank));
  }
}

}  // namespace
}  // namespace stepscope::trace
