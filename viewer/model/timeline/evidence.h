// Where on the timeline a finding can be seen.
#pragma once

#include <optional>
#include <vector>

#include "viewer/model/timeline/highlight.h"

namespace stepscope::viewer {

struct Evidence {
  struct Instance {
    Interval time;  // On the job's clock.
    std::optional<EventRef> event;
  };

  const analyzer::Finding* finding = nullptr;
  std::size_t rank = 0;
  Highlight highlight;               // Empty if the finding is about the run as a whole.
  std::vector<Instance> instances;   // The longest few hundred, in order of time.
  std::size_t current = 0;           // At first the longest after warm-up.
  std::optional<std::size_t> track;  // The one to look at, where no event tells.
  bool needs_whole_step = false;     // To make sense of an instance.
};

Evidence find_evidence(const Document& document, const analyzer::Finding& finding);

}  // namespace stepscope::viewer
