// Which samples are the training loop's, and when they were read.
#pragma once

#include <optional>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

// Of the loop's threads, the one whose stacks show the script. None if the loop has no stacks.
std::optional<trace::ThreadId> script_thread(const LinkedRank& rank);

// All steps after warm-up, with or without detail, or else the steady time.
Coverage judged_time(const LinkedRank& rank);

// The weight of those of its readings that were taken in that time. A reading tells only of its own
// moment, so this is the measure for times that are short beside the period of sampling.
std::int64_t weight_read_in(const Sample& sample, const Interval& time);
std::int64_t weight_read_in(const Sample& sample, const Coverage& time);

}  // namespace stepscope::analyzer
