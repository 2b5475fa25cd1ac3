// What it takes to make a batch, and what could make batches come faster.
#pragma once

#include <optional>

#include "analyzer/metrics/host/stack_tally.h"
#include "analyzer/rules/input/loader_use.h"

namespace stepscope::analyzer {

struct BatchMaking {
  BatchMaking(const LinkedRank& rank, const LoaderUse& loader);

  // The time from one batch to the next with so many workers, if a batch took that long to make.
  std::int64_t pace_ns(std::int64_t make_ns, std::int64_t workers) const;
  bool mostly_waits() const { return waiting_share > 0.5; }

  // The costliest, if there are stacks. In a library's data set it has no `location`.
  Culprit line;
  double line_share = 0;     // This and the next two are of the time to make a batch.
  double waiting_share = 0;  // Asleep or waiting for storage, which needs no core.
  double storage_share = 0;
  double queued_share = 0;  // Waiting for a core.
  // For the loop and its workers together, if the machine was recorded.
  std::optional<double> cores;
  // As many as the cores can run at once, or as are ever on offer to one rank.
  std::int64_t most_workers = 32;

 private:
  std::int64_t use_ns_;
  double loop_cpu_ns_ = 0;  // For one batch.
};

}  // namespace stepscope::analyzer
