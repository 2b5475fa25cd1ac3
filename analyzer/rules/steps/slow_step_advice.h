#pragma once

#include <string_view>
#include <vector>

#include "analyzer/metrics/host/stack_tally.h"
#include "analyzer/report.h"

namespace stepscope::analyzer {

struct SlowSteps {
  std::int64_t median_ns = 0;
  std::int64_t steps = 0;  // All after warm-up.
  std::int64_t all_steps_ns = 0;
  std::int64_t count = 0;
  std::vector<std::int64_t> numbers;  // Of those whose numbers are known.
  std::int64_t excess_ns = 0;         // What they take beyond the median.
  std::int64_t slowest_ns = 0;
  StepComparison slowest;
  Culprit slowest_line;  // Of no weight unless samples show where most of its excess went.
  std::int64_t slowest_collection_ns = 0;  // Of garbage, in the loader's workers.
  bool slowest_evaluates = false;
};

// The largest increase, or the compile or kernel behind it.
Difference main_cause(const StepComparison& step);
// "12 ms more in aten::mm, with 9 calls instead of 3"
std::string what_differed(const Difference& cause, const StepComparison& step);
// Whether that is in a gap or a range, where only samples can tell more.
bool is_outside_operators(const StepComparison& step);
// Where in the user's code most of a step's excess lies. May be empty.
std::string location_of_cause(const StepComparison& step);

Finding describe(const SlowSteps& slow, trace::Framework framework);

}  // namespace stepscope::analyzer
