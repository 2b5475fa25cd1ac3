// One row of a track. What it costs to draw depends on the window's width, not on its events.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "viewer/model/event_ref.h"
#include "viewer/model/timeline/sorted_times.h"

namespace stepscope::viewer {

// One event, or neighbours that are too short to tell apart.
struct Bar {
  Interval time;
  // The last. It reaches furthest, so an event stands for its bar in proportion to its length.
  std::uint32_t event = 0;
  std::uint32_t count = 1;

  bool operator==(const Bar&) const = default;
};

// Events that do not overlap, by their index in an array that is in order of time.
class Lane {
 public:
  void append(std::uint32_t event, std::int64_t start_ns) {
    if (events_.size() % stride == 0) signposts_ns_.push_back(start_ns);
    events_.push_back(event);
  }

  std::span<const std::uint32_t> events() const { return events_; }

  std::optional<std::size_t> place_of(std::uint32_t event) const {
    const auto found = std::ranges::lower_bound(events_, event);
    if (found == events_.end() || *found != event) return std::nullopt;
    return found - events_.begin();
  }

  // Those that begin in that time or reach into it.
  std::span<const std::uint32_t> events_in(const auto& all, const Interval& time) const {
    const std::size_t first = first_reaching(all, time.start_ns);
    return events().subspan(first, first_from(all, time.end_ns, first) - first);
  }

  // Events shorter than `fold_ns` share a bar if they begin in about the same cell of a grid of
  // that size. The grid is fixed in time, so that bars do not flicker as the view pans.
  void fold(const auto& all, const Interval& view, std::int64_t fold_ns,
            std::vector<Bar>& bars) const {
    bars.clear();
    const auto cell_start = [fold_ns](std::int64_t ns) { return ns / fold_ns * fold_ns; };
    std::size_t at = first_reaching(all, cell_start(view.start_ns));
    while (at < events_.size()) {
      const bool is_signposted = at % stride == 0 && is_dense(at / stride, fold_ns);
      const std::int64_t start_ns =
          is_signposted ? signposts_ns_[at / stride] : all[events_[at]].start_ns;
      if (start_ns >= view.end_ns) break;
      const std::size_t next = is_signposted || all[events_[at]].duration_ns < fold_ns
                                   ? end_of_fold(all, at, cell_start(start_ns) + fold_ns, fold_ns)
                                   : at + 1;
      bars.push_back(
          {{start_ns, start_ns}, events_[next - 1], static_cast<std::uint32_t>(next - at)});
      at = next;
    }
    // Apart from the search, these loads do not wait for each other.
    for (Bar& bar : bars) bar.time.end_ns = interval_of(all[bar.event]).end_ns;
  }

 private:
  static constexpr std::size_t stride = 8;

  // Whether all events from that signpost to the next fit in so little time.
  bool is_dense(std::size_t signpost, std::int64_t fold_ns) const {
    return signpost + 1 < signposts_ns_.size() &&
           signposts_ns_[signpost + 1] - signposts_ns_[signpost] < fold_ns;
  }

  std::size_t end_of_fold(const auto& all, std::size_t first, std::int64_t cell_end_ns,
                          std::int64_t fold_ns) const {
    // Among dense events the next signpost will do, and none of them has to be read.
    const std::size_t passed = count_earlier(signposts_ns_, cell_end_ns);
    if (is_dense(passed - 1, fold_ns)) return passed * stride;
    const std::size_t next = first_from(all, cell_end_ns, first + 1);
    // Only the last in a cell has room to be long.
    return all[events_[next - 1]].duration_ns >= fold_ns ? next - 1 : next;
  }

  // The first at or after the place `from` to begin at that time or later.
  std::size_t first_from(const auto& all, std::int64_t time_ns, std::size_t from) const {
    const std::size_t passed = count_earlier(signposts_ns_, time_ns);
    if (passed * stride <= from) return from;
    const std::size_t low = std::max(from, (passed - 1) * stride);
    // Unlike a search's, these loads do not wait for each other.
    std::size_t first = low;
    for (std::size_t at = low; at < std::min(passed * stride, events_.size()); ++at)
      first += all[events_[at]].start_ns < time_ns;
    return first;
  }

  std::size_t first_reaching(const auto& all, std::int64_t time_ns) const {
    const std::size_t at = first_from(all, time_ns, 0);
    return at > 0 && interval_of(all[events_[at - 1]]).end_ns > time_ns ? at - 1 : at;
  }

  std::vector<std::uint32_t> events_;
  // The start of every eighth, so that a search seldom has to leave the cache for an event.
  std::vector<std::int64_t> signposts_ns_;
};

// Puts each event in a lane below those that contain it. They must come in order of their start,
// and the longer first.
class LanePacker {
 public:
  void add(std::uint32_t event, const Interval& time);
  std::vector<Lane> finish() && { return std::move(lanes_); }

 private:
  struct Open {
    std::int64_t end_ns;
    std::size_t lane;
  };

  std::vector<Lane> lanes_;
  std::vector<std::int64_t> lane_ends_ns_;
  std::vector<Open> open_;  // Each contains the next.
};

}  // namespace stepscope::viewer
