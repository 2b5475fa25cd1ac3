#include "analyzer/evidence/pause_tally.h"

#include <algorithm>
#include <cmath>

#include "analyzer/evidence/places.h"
#include "analyzer/link/host/loop_samples.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

// Times the loop's own time.
constexpr double most_time_outside_loop = 1.5;

}  // namespace

PauseTally::PauseTally(const LinkedRank& rank, PauseKind kind) : rank_{rank} {
  const Coverage judged = judged_time(rank);
  for (const Pause& pause : (rank.pauses.*kind.pauses).each) {
    if (judged.overlaps(pause.time)) pauses.push_back(pause);
  }
  for (const trace::Step& step : steps_after_warmup(rank)) {
    ++steps;
    loop_ns += rank.facts_of(step).cost_ns();
    // A compiler makes much garbage, and collects it itself.
    if (kind.pauses != collecting.pauses || step.compile_ns <= 0) add(lost_ns(rank, kind, step));
  }
  if (steps > 0) return;
  loop_ns = judged.total_ns();
  for (const Pause& pause : pauses) add(lost_ns(rank, pause.time));
}

void PauseTally::add(std::int64_t ns) {
  if (ns <= 0) return;
  paused_ns += ns;
  if (count++ == 0) first_paused_ = steps;
  last_paused_ = steps;
  longest_ns = std::max(longest_ns, ns);
}

double PauseTally::recurring_share() const {
  return share_of(paused_ns - longest_ns, loop_ns - longest_ns);
}

double PauseTally::share_of_run(const RankReport& figures) const {
  if (count > 1) return share_of(paused_ns, loop_ns);
  const std::int64_t run_ns = figures.host.wall_time ? figures.host.wall_time->total_ns() : 0;
  const std::int64_t most_ns =
      std::llround((1 + most_time_outside_loop) * static_cast<double>(loop_ns));
  return share_of(paused_ns, std::clamp(run_ns, loop_ns, most_ns));
}

double PauseTally::steps_between() const {
  // The run ends at any point between two pauses. Those that come in a burst have no rhythm.
  const double rhythm = count > 1 ? share_of(last_paused_ - first_paused_, count - 1) : 0;
  const bool fills_run = rhythm * static_cast<double>(count + 1) >= static_cast<double>(steps);
  return fills_run ? rhythm : share_of(steps, count);
}

std::map<std::string, std::int64_t> PauseTally::ns_by_location() const {
  std::map<trace::SiteId, std::int64_t> by_place;
  for (const Pause& pause : pauses)
    by_place[rank_.attribution.of(pause.span).place] += pause.time.duration_ns();
  std::map<std::string, std::int64_t> by_location;
  for (const auto& [place, ns] : by_place) by_location[rank_.place_name(place)] += ns;
  if (by_location.empty()) by_location[""] = paused_ns;
  return by_location;
}

std::string_view PauseTally::costliest_name() const {
  std::map<std::string_view, std::int64_t> by_name;
  for (const Pause& pause : pauses)
    by_name[rank_.name(rank_.events.spans[pause.span])] += pause.time.duration_ns();
  return by_name.empty() ? std::string_view{} : costliest_of(by_name);
}

std::optional<Edit> PauseTally::shorten(double keeps, Finding& finding) const {
  Edit edit;
  std::int64_t replayed_ns = 0;
  for (const Pause& pause : pauses) {
    for (const Interval& part : rank_.steady.parts_in(pause.time)) {
      const Interval time{std::max(part.start_ns, pause.time.start_ns),
                          std::min(part.end_ns, pause.time.end_ns)};
      replayed_ns += lost_ns(rank_, time);
      edit.scale_host(time, keeps);
      for (const GpuIndex at : rank_.work_issued_in(time)) edit.scale_gpu(at, keeps);
    }
  }
  if (steps > 0) {
    const std::int64_t periods = std::max<std::int64_t>(std::ssize(rank_.periods), 1);
    const std::int64_t rest_ns =
        std::llround((1 - keeps) * (share_of(paused_ns, steps) - share_of(replayed_ns, periods)));
    finding.saving_ns_per_step = finding.saving_alone_ns_per_step = rest_ns;
    finding.saving_ns = rest_ns * periods;
  }
  return edit.host.empty() ? std::nullopt : std::optional{std::move(edit)};
}

}  // namespace stepscope::analyzer
