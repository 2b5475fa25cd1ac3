#include "trace/store/retention/summary_keeper.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

namespace stepscope::trace {

void SummaryKeeper::Load::add(std::int64_t more_bytes) {
  ++rows;
  bytes += more_bytes;
}

void SummaryKeeper::Load::remove(std::int64_t fewer_rows) {
  if (fewer_rows == 0) return;
  bytes -= bytes / rows * fewer_rows;
  rows -= fewer_rows;
  if (rows == 0) bytes = 0;
}

void SummaryKeeper::see(const Step& step, std::int64_t) {
  steps_.add(step_bytes);
  stacks_.see(step);
}

void SummaryKeeper::see(const CounterSample& sample, std::int64_t bytes) {
  (sample.unit == TextId{} ? counters_ : machine_).add(counter_bytes + bytes);
}

bool SummaryKeeper::coarsen_above(std::int64_t most_bytes, std::span<const StepRange> asked_for) {
  const std::int64_t own_bytes =
      steps_.bytes + folder_.group_bytes() + counters_.bytes + compiles_.bytes;
  const std::int64_t others_bytes = own_bytes + machine_.bytes;
  if (others_bytes + stacks_.bytes() <= most_bytes) return false;

  const auto fold_stacks = [&] {
    return stacks_.fold(std::max(most_bytes / 3, most_bytes - others_bytes));
  };
  const auto thin_machine = [this] {
    if (machine_.rows < 2) return false;
    machine_.remove(thinner_.thin_counters(SeriesThinner::Whose::machine, machine_.rows));
    return true;
  };
  // Each with the room that all would need if that were its share.
  std::array<std::pair<std::int64_t, std::function<bool()>>, 3> kinds{
      {{own_bytes * 2, [&] { return coarsen_jobs_own(asked_for); }},
       {stacks_.bytes() * 3, fold_stacks},
       {machine_.bytes * 6, thin_machine}}};
  std::ranges::sort(kinds, std::greater{}, [](const auto& kind) { return kind.first; });
  return std::ranges::any_of(
      kinds, [&](const auto& kind) { return kind.first > most_bytes && kind.second(); });
}

bool SummaryKeeper::coarsen_jobs_own(std::span<const StepRange> asked_for) {
  const std::int64_t others_bytes = std::max(counters_.bytes, compiles_.bytes);
  if (steps_.bytes + folder_.group_bytes() > others_bytes) return coarsen_steps(asked_for);
  if (others_bytes == 0) return false;
  if (counters_.bytes > compiles_.bytes) {
    counters_.remove(thinner_.thin_counters(SeriesThinner::Whose::job, counters_.rows));
  } else {
    compiles_.remove(thinner_.thin_compiles(compiles_.rows));
  }
  return true;
}

// Groups end at each step that keeps its detail, so giving one up lets two groups merge.
bool SummaryKeeper::coarsen_steps(std::span<const StepRange> asked_for) {
  const bool groups_crowd = folder_.group_bytes() > steps_.bytes;
  const bool may_merge =
      groups_crowd && (folder_.enlarge_groups() || retention_->give_up_a_notable_step());
  const Interval time = folder_.next_time(steps_.rows);
  retention_->give_up(time, asked_for);
  const std::int64_t folded_rows = folder_.fold(*retention_, time.end_ns);
  steps_.remove(folded_rows);
  return may_merge || folded_rows > 0 || retention_->give_up_a_notable_step();
}

}  // namespace stepscope::trace
