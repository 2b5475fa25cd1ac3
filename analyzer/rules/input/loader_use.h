// How the steady steps used the data loader, for the two rules about it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/link/batches.h"
#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

// Of step time. Other rules leave a wait of this size to the rule that it is named after.
constexpr Threshold input_bound_share{"input-bound-share", 0.1};

struct LoaderUse {
  explicit LoaderUse(const LinkedRank& rank);

  // What the loop would need for one batch if it never waited.
  std::int64_t use_ns() const;

  std::vector<BatchRequest> requests;
  std::int64_t steady_ns = 0;
  std::int64_t paused_ns = 0;  // For checkpoints and evaluation.
  std::int64_t wait_ns = 0;
  std::int64_t late_ns = 0;     // The part of that wait in which the batch was not ready.
  std::int64_t exposed_ns = 0;  // The part of that wait in which no GPU had work.
  // 0 if the loop makes the batches; unset if the trace does not show them.
  std::optional<std::int64_t> workers;
  std::optional<std::int64_t> make_ns;  // The mean for a batch. It is known if `workers` is.
  std::string location;                 // Of the line that waits longest in all.
  std::map<std::string, std::int64_t> wait_ns_by_location;
  // A stall or two in many batches, which says nothing of the loader's pace.
  Coverage hiccups;
  // Ending one set of workers, starting the next, and waiting for its first batch.
  Coverage restarting;
  std::int64_t restarts = 0;
};

// The loader's wait by the summaries of all steps after warm-up.
struct SummarizedWait {
  std::int64_t wait_ns = 0;
  std::int64_t steps = 0;
  std::int64_t steps_ns = 0;
};

// Nothing unless it is enough for `input-bound`, and most of that does not show in the steady
// steps.
std::optional<SummarizedWait> missed_loader_wait(const Subject& subject);

// Whether the steps without detail show that the loop hardly waits, whatever the few with detail
// did, as when a run opens with a cold cache.
bool hardly_waits(const Subject& subject, double least_share);

// For a trace whose steps ask for no batch.
NotChecked no_loader_seen(const LinkedRank& rank);

}  // namespace stepscope::analyzer
