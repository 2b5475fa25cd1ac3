#pragma once

#include "outline/outline.h"
#include "viewer/model/document.h"

namespace stepscope::viewer {

// What one rank did in a stretch of time. Events that reach out of it count with their part inside.
struct RangeStatistics {
  analyzer::ByPart<std::int64_t> parts_ns{};
  std::string summary;
  std::string machine;     // The means of its main counters, one a line.
  outline::Table by_name;  // The most time first.
};

// `time` is on the job's clock.
RangeStatistics statistics_of(const Document& document, std::size_t rank, const Interval& time);

}  // namespace stepscope::viewer
