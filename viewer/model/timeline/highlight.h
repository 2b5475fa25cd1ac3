#pragma once

#include <vector>

#include "viewer/model/document.h"

namespace stepscope::viewer {

// The time that stands out on each of a rank's tracks, on its own clock.
using Highlight = std::vector<Coverage>;

class HighlightBuilder {
 public:
  explicit HighlightBuilder(const RankView& rank)
      : rank_{rank}, by_track_(rank.tracks->all.size()) {}

  void add(EventType type, std::uint32_t event);
  // On the threads of the training loop.
  void add_host(const Interval& time) { host_.push_back(time); }
  Highlight finish() &&;

 private:
  const RankView& rank_;
  std::vector<std::vector<Interval>> by_track_;
  std::vector<Interval> host_;
};

// The work that decided how long the steps after warm-up took.
Highlight critical_path_of(const RankView& rank);

// The parts in view, with gaps and parts under `fold_ns` smoothed over.
std::vector<Interval> coarsen(const Coverage& coverage, const Interval& view, std::int64_t fold_ns);

}  // namespace stepscope::viewer
