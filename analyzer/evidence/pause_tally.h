// What one kind of pause costs the steps after warm-up, and what having less of it would give.
//
// The cost is a mean over all those steps, from their summaries. Only the steady steps can be
// replayed, and they may hold more or less of a rare pause than the run does. So a finding carries
// the difference, and the replay's saving is added to it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/link/steps/paused_steps.h"
#include "analyzer/replay/edit.h"
#include "analyzer/report.h"

namespace stepscope::analyzer {

class PauseTally {
 public:
  PauseTally(const LinkedRank& rank, PauseKind kind);

  // The loop's share, less its longest pause. What happens once is no habit.
  double recurring_share() const;
  // Pauses that recur are held against the loop alone. Otherwise a short trial of a job would hide
  // behind its imports what the real run is going to spend. A single one is held against the run.
  double share_of_run(const RankReport& figures) const;
  // From one pause to the next. 0 without steps.
  double steps_between() const;

  // By the user's line, and by the name of the span.
  std::map<std::string, std::int64_t> ns_by_location() const;
  std::string_view costliest_name() const;

  // Puts the part of the saving that is not replayed into the finding. Returns the rest, if any.
  std::optional<Edit> shorten(double keeps, Finding& finding) const;

  std::int64_t steps = 0;  // 0 in a trace without steps, which is judged as a whole.
  std::int64_t loop_ns = 0;
  std::int64_t paused_ns = 0;
  std::int64_t count = 0;  // Of the steps that pause or, without steps, of the pauses.
  std::int64_t longest_ns = 0;
  std::vector<Pause> pauses;  // Those that the trace has kept.

 private:
  void add(std::int64_t ns);

  const LinkedRank& rank_;
  std::int64_t first_paused_ = 0;  // These two count the steps after warm-up.
  std::int64_t last_paused_ = 0;
};

}  // namespace stepscope::analyzer
