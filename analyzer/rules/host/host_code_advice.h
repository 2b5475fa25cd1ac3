#pragma once

#include <vector>

#include "analyzer/link/host/loop_walk.h"
#include "analyzer/metrics/host/stack_tally.h"
#include "analyzer/report.h"

namespace stepscope::analyzer {

// The host code that holds some steps up.
struct HostCode {
  // Time that no stack explains, by the spans around it.
  struct Unread {
    Stretch longest;
    std::int64_t total_ns = 0;
  };

  HostCode(const LinkedRank& rank, std::int64_t all_steps_ns, std::int64_t step_count)
      : steps_ns{all_steps_ns}, steps{std::max<std::int64_t>(step_count, 1)}, lines{rank} {}

  void add(const Sample& sample, std::int64_t ns);
  void add_unread(const Stretch& longest, std::int64_t ns) { unread.push_back({longest, ns}); }

  // Notes the time if a wrapper's own code takes it.
  void add_wrappers(const LinkedRank& rank, SpanIndex inside, std::int64_t ns);

  std::int64_t steps_ns;
  std::int64_t steps;
  std::int64_t total_ns = 0;
  std::int64_t exposed_ns = 0;
  std::int64_t asleep_ns = 0;
  std::int64_t storage_ns = 0;
  std::int64_t sharding_ns = 0;  // In FSDP's hooks.
  std::int64_t dispatch_ns = 0;  // In DTensor's handling of operators.
  bool is_in_update = false;
  StackTally lines;
  std::vector<Unread> unread;
};

Finding describe(const HostCode& code, const LinkedRank& rank, double threshold);

}  // namespace stepscope::analyzer
