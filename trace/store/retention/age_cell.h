#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace stepscope::trace {

// Cuts time into cells that are wider the older they are. They lie on a grid of powers of two, so
// an old one is made of earlier ones.
struct AgeCells {
  // At this many, all of the past is one cell.
  static constexpr int most_halvings = 6;

  std::int64_t of(std::int64_t unix_ns) const {
    const std::int64_t age_ns = std::max(now_ns - unix_ns, least_age_ns);
    const int exact_bits = std::bit_width<std::uint64_t>(age_ns / resolution);
    const int step = 1 << halvings;
    const int bits = std::min((exact_bits + step - 1) / step * step, 62);
    // The middle of a cell belongs to no cell of another width.
    return (unix_ns >> bits << bits) * 2 + (std::int64_t{1} << bits);
  }

  std::int64_t now_ns = 0;
  std::int64_t resolution = 1;  // A cell is about its age, divided by this, wide.
  // At a resolution of 1 each doubling of age still has a cell. This halves their number so often.
  int halvings = 0;
  std::int64_t least_age_ns = 0;  // Anything younger counts as that old.
};

}  // namespace stepscope::trace
