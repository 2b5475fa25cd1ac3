#include "analyzer/rules/run/rarer_pauses.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyzer/evidence/places.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

// One pause in a short run is normal, and counts only if it is this long.
constexpr std::int64_t long_pause_ns = 1'000'000'000;
constexpr double least_factor = 10;

// The next of 10, 20, 50, 100 and so on.
std::int64_t round_up(double count) {
  constexpr std::int64_t most = 1'000'000'000;
  for (std::int64_t power = 10; power < most; power *= 10) {
    for (const std::int64_t digit : {1, 2, 5}) {
      if (static_cast<double>(digit * power) >= count) return digit * power;
    }
  }
  return most;
}

std::string rhythm_of(double every) {
  if (every == 0) return {};
  if (every < 1.5) return every < 1.05 ? ", in every step" : ", in most steps";
  return ", every " + format_count(std::llround(every), "step");
}

}  // namespace

Verdict check_pauses(const Subject& subject, PauseKind kind, const Threshold& least_share,
                     double aim, const PauseWords& words) {
  const PauseTally tally{subject.rank, kind};
  const double share = tally.share_of_run(subject.figures);
  const double threshold = subject.thresholds[least_share];
  if ((tally.count < 2 && tally.longest_ns < long_pause_ns) || share < threshold) return Clean{};

  const double factor = std::max(
      share_of(tally.paused_ns, std::max<std::int64_t>(tally.loop_ns - tally.paused_ns, 1)) / aim,
      least_factor);
  const double every = tally.steps_between();
  const std::int64_t advised = tally.steps > 0 ? round_up(every * factor) : 0;
  const double keeps = advised > 0 ? every / static_cast<double>(advised) : 1 / factor;
  const double loop_share = share_of(tally.paused_ns, tally.loop_ns);
  const auto ns_by_location = tally.ns_by_location();
  Finding finding{
      .title = std::string{words.title},
      .summary = fmt::format("{} of the loop's time: {} of {} each{}", format_share(loop_share),
                             format_count(tally.count, words.noun),
                             format_duration(tally.paused_ns / tally.count),
                             tally.count > 1 ? rhythm_of(every) : ""),
      .location = costliest_of(ns_by_location),
      .fix = words.advise(subject.rank, tally.costliest_name(), advised),
      .assumption = advised > 0
                        ? fmt::format("Assumes one in {}.", format_count(advised, "step"))
                        : fmt::format("Assumes one {} in place of {:.0f}.", words.noun, factor),
      .evidence = {{"share_of_run", share},
                   {"share_of_step_time", loop_share},
                   {"count", tally.count},
                   {"mean_ns", tally.paused_ns / tally.count}},
      .observed_ns = tally.paused_ns};
  if (advised > 0) {
    finding.evidence.insert(finding.evidence.end(),
                            {{"every_steps", every}, {"advised_every_steps", advised}});
  }
  std::optional<Edit> fix = tally.shorten(keeps, finding);
  return Diagnosis{std::move(finding), std::move(fix)}.at(
      weigh_places(ns_by_location, share, threshold));
}

}  // namespace stepscope::analyzer
