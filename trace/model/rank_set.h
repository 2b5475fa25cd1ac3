// A set of ranks. Each of a job's thousands of ranks names the groups that it is in, so a set is
// kept as runs of evenly spaced ranks, of which a real group has one or a few.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope::trace {

class RankSet {
 public:
  static constexpr std::int64_t most_ranks = 1 << 22;

  RankSet() = default;
  // In any order. Those that cannot be ranks are left out.
  explicit RankSet(std::vector<std::int64_t> ranks);

  // Reads what text() writes, and lists such as "[0, 2, 4]" and "[0, 2, ..., 62]".
  static std::optional<RankSet> parse(std::string_view text);
  // "0-7", "1, 3", or "0-56/8" for every eighth.
  std::string text() const;

  bool empty() const { return runs_.empty(); }
  std::int64_t size() const;
  bool contains(std::int64_t rank) const;
  // The member at that place, counted from 0 in ascending order.
  std::optional<std::int64_t> at(std::int64_t place) const;
  std::vector<std::int64_t> all() const;

  auto operator<=>(const RankSet&) const = default;

 private:
  struct Run {
    std::int64_t first = 0;
    std::int64_t stride = 1;
    std::int64_t count = 1;

    std::int64_t last() const { return first + (count - 1) * stride; }
    auto operator<=>(const Run&) const = default;
  };

  // False unless it lies beyond all others. Equal sets get equal runs, however they are appended.
  bool append(Run run);
  void append_one(std::int64_t rank);

  std::vector<Run> runs_;
};

}  // namespace stepscope::trace
