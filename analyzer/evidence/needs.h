// The evidence that rules need, and how much of it a rank lacks.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "analyzer/link/linked_rank.h"
#include "analyzer/report.h"

namespace stepscope::analyzer {

enum class Need : std::uint8_t {
  detail,  // Steps with their events. Without this need, the summary of each step will do.
  operators,
  batches,        // The loop's requests to a data loader.
  gpu_work,       // Kernels and copies.
  kernels,        // That work, with no graphs that hide most of its kernels.
  launches,       // That work, and the host's calls that issued it.
  gpu_idle_time,  // So much of a GPU's work that a gap means that it was idle.
  collectives,
  memory,
  recompiles,
  recompile_limits,
  graph_breaks,
  stacks,         // What the Python code was doing: samples, or a profiler's frames.
  thread_states,  // Samples, which also say what each thread was waiting for.
  collections,    // Of garbage.
  checkpoints,
  evaluations,
  settings,
  machine,     // The processes' CPU time, waits for a core and memory.
  gpu_health,  // Clocks, and why they were lowered.
};

// Its name in the health of a trace.
trace::EvidenceSet evidence_for(Need need);

struct Lack {
  enum class Extent : std::uint8_t {
    none,
    part,            // A finding in the rest is true, but to find nothing proves nothing.
    all,             // Nothing can be judged.
    nothing_to_see,  // The job has no such thing, as a job on a CPU has no kernels.
  };

  Extent extent = Extent::none;
  std::string remedy;  // What is missing, and how to record it.
};

// Events that are not in a trace either did not happen or were not recorded. This class tells the
// two apart, from what the sources say of themselves, from their health, and from what the other
// events imply: launches imply kernels, and kernels imply memory on a GPU. In doubt, they were not
// recorded.
class MissingEvidence {
 public:
  MissingEvidence(const LinkedRank& rank, const RankReport& figures);

  const Lack& operator[](Need need) const { return lacks_.at(static_cast<std::size_t>(need)); }

 private:
  std::array<Lack, static_cast<std::size_t>(Need::gpu_health) + 1> lacks_;
};

constexpr const char* ask_for_detail =
    "no step with detail shows it; ask for more with stepscope capture";

// Whether it has collectives, or may have had some that the trace does not show.
bool may_communicate(const LinkedRank& rank);

}  // namespace stepscope::analyzer
