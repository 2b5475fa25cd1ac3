// The part of memory-leak that is about the processes' own memory, whatever holds it.
#pragma once

#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

constexpr Threshold least_process_growth{"leak-process-bytes", 16 << 20};

// `of_tensors` is the verdict on the memory events. Of two leaks, the larger leads the finding.
Verdict with_process_leak(const Subject& subject, Verdict of_tensors);

}  // namespace stepscope::analyzer
