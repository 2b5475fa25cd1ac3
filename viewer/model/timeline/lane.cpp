#include "viewer/model/timeline/lane.h"

namespace stepscope::viewer {

void LanePacker::add(std::uint32_t event, const Interval& time) {
  while (!open_.empty() &&
         (open_.back().end_ns <= time.start_ns || open_.back().end_ns < time.end_ns)) {
    open_.pop_back();
  }
  std::size_t lane = open_.empty() ? 0 : open_.back().lane + 1;
  // One that it crosses may still be in the way.
  while (lane < lanes_.size() && lane_ends_ns_[lane] > time.start_ns) ++lane;
  if (lane == lanes_.size()) {
    lanes_.emplace_back();
    lane_ends_ns_.emplace_back();
  }
  lanes_[lane].append(event, time.start_ns);
  lane_ends_ns_[lane] = time.end_ns;
  open_.push_back({time.end_ns, lane});
}

}  // namespace stepscope::viewer
