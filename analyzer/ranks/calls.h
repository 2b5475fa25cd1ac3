// What tells one of a rank's collectives from another, so that it can be found on the other ranks.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/link/linked_rank.h"
#include "trace/model/job_layout.h"

namespace stepscope::analyzer {

// What all calls of one collective in the user's program share.
struct CallKind {
  enum class Pattern : std::uint8_t {
    symmetric,  // No rank can leave before all have come.
    rooted,     // As a broadcast, whose root may.
    pair,       // A send or a receive.
  };

  std::string name;
  trace::ProcessGroup group;    // Whatever the trace does not tell of it is empty.
  std::int64_t group_size = 0;  // 0 if it is not known.
  std::optional<std::int64_t> bytes;
  Pattern pattern = Pattern::symmetric;
  // The same on every rank that takes part. Empty if those cannot be told.
  std::string identity;

  auto operator<=>(const CallKind&) const = default;
};

struct Call {
  std::optional<std::int64_t> sequence;  // Counted alike on all ranks.
  std::optional<std::int64_t> step;      // Its number, if the program marked it.
  std::optional<std::uint32_t> period;   // In LinkedRank::periods.
  std::uint32_t kind = 0;
  Phase phase = Phase::other;  // In which the loop issued it.
  bool is_on_gpu = false;
  // The part of it that nothing overlaps. Time in several at once counts for the first.
  std::int64_t exposed_ns = 0;
};

struct PipelineStage;  // analyzer/evidence/traffic/pipeline_stage.h

struct RankCalls {
  std::optional<std::int64_t> world_size;
  std::string host;
  bool has_clock_of_host = false;  // It is the same as that of the other ranks there.
  trace::JobLayout layout;
  std::vector<CallKind> kinds;
  std::vector<Call> calls;              // One for each of LinkedRank::collectives.
  std::vector<std::int64_t> period_ns;  // The length of each of LinkedRank::periods.
  // For each of those, the arithmetic that the operators' shapes imply. Empty without collectives.
  std::vector<double> period_flops;
  std::shared_ptr<const PipelineStage> stage;  // Filled in afterwards. Null if it is none.
};

RankCalls describe_calls(const LinkedRank& rank);

}  // namespace stepscope::analyzer
