// Old steps of a full trace are kept only in groups. A group has its steps' count and totals
// exactly, and their durations to about 1%, but not which step took how long.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "trace/model/events.h"

namespace stepscope::trace {

struct StepGroup {
  SourceId source{};
  std::int64_t first_number = 0;
  std::int64_t last_number = 0;
  std::int64_t count = 0;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  // These six are totals.
  std::int64_t duration_ns = 0;
  std::int64_t loader_wait_ns = absent;
  std::int64_t compile_ns = absent;
  std::int64_t garbage_collection_ns = absent;
  std::int64_t checkpoint_ns = absent;
  std::int64_t evaluation_ns = absent;
  std::int64_t slowest_number = 0;
  std::int64_t slowest_ns = 0;
  std::int64_t first_peak_bytes = absent;
  std::int64_t last_peak_bytes = absent;
  std::int64_t peak_number = 0;
  std::int64_t peak_bytes = absent;
  std::string durations;  // JSON, the shortest first: [[steps, their total_ns], ...]
  // From `start_ns` until the GPU work of the first step and of the last was done, if any says.
  std::int64_t first_gpu_done_ns = absent;
  std::int64_t gpu_done_ns = absent;
  // Like `durations`, for the steps after the first: the time from its start, or from when the
  // work of the step before was done if that is later, until its own was.
  std::string costs;

  bool operator==(const StepGroup&) const = default;
};

// Adds up the steps and groups of one source, in order of time.
class StepGrouper {
 public:
  void add(const Step& step);
  void add(const StepGroup& group);

  std::int64_t count() const { return group_.count; }
  // Leaves the grouper empty.
  StepGroup take();

 private:
  // Counts and sums durations that lie within 1.1% of each other.
  class Histogram {
   public:
    void add(std::int64_t count, std::int64_t total_ns);
    void add(const std::string& json);
    std::string take_json();

   private:
    struct Tally {
      std::int64_t count = 0;
      std::int64_t total_ns = 0;
    };

    std::map<std::int64_t, Tally> tallies_;
  };

  void add_figures(const StepGroup& group);
  void add_gpu_times(const StepGroup& group, std::int64_t first_ns, std::int64_t last_ns);

  StepGroup group_;
  Histogram durations_;
  Histogram costs_;
  bool knows_gpu_times_ = false;
};

// False for a group that contradicts itself, as a damaged row may.
bool is_sound(const StepGroup& group);

// Appends steps that have a sound group's count, totals and spread of durations, and its slowest
// step and highest peak under their own numbers. So no analysis needs a second path.
void estimate_steps(const StepGroup& group, std::vector<Step>& steps);

// Whether a step is one of those. Steps that are inferred from events always have detail.
inline bool is_estimated(const Step& step) { return step.inferred && !step.has_stored_detail(); }

}  // namespace stepscope::trace
