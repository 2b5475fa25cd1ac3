#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace stepscope::viewer {

// A binary search with no branch to mispredict. A frame makes thousands, so that counts.
inline std::size_t count_earlier(std::span<const std::int64_t> sorted_ns, std::int64_t time_ns) {
  if (sorted_ns.empty()) return 0;
  std::size_t first = 0;
  for (std::size_t size = sorted_ns.size(); size > 1; size -= size / 2) {
    const std::size_t half = size / 2;
    __builtin_prefetch(&sorted_ns[first + half / 2]);
    __builtin_prefetch(&sorted_ns[first + half + half / 2]);
    first += half * static_cast<std::size_t>(sorted_ns[first + half] < time_ns);
  }
  return first + (sorted_ns[first] < time_ns ? 1 : 0);
}

// Many at once, a step of each in turn, so that their loads from memory overlap.
inline std::vector<std::size_t> count_earlier(std::span<const std::int64_t> sorted_ns,
                                              std::span<const std::int64_t> times_ns) {
  std::vector<std::size_t> firsts(times_ns.size());
  const auto advance = [&](std::size_t probe, std::size_t by) {
    for (std::size_t at = 0; at < firsts.size(); ++at)
      firsts[at] += by * static_cast<std::size_t>(sorted_ns[firsts[at] + probe] < times_ns[at]);
  };
  for (std::size_t size = sorted_ns.size(); size > 1; size -= size / 2) advance(size / 2, size / 2);
  if (!sorted_ns.empty()) advance(0, 1);
  return firsts;
}

}  // namespace stepscope::viewer
