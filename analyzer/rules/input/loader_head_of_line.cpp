// A loader that keeps its batches in order makes the loop wait for a slow one while others are
// done.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/evidence/wording.h"
#include "analyzer/rules/input/stall_pattern.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/probe_names.h"

namespace stepscope::analyzer {
namespace {

// Of step time.
constexpr Threshold least_share{"head-of-line-share", 0.05};

struct Blocking {
  std::vector<Interval> stalls;
  std::optional<std::int64_t> most_held;  // Finished batches behind one, if the loader tells.
  std::int64_t total_ns = 0;
  std::int64_t avoidable_ns = 0;
};

// The loader counts, at the end of each wait, the batches that had overtaken the awaited one.
std::optional<Blocking> declared_blocking(const LinkedRank& rank, const LoaderUse& loader) {
  std::optional<Blocking> blocking;
  for (const trace::CounterSample& sample : rank.events.counters) {
    if (rank.catalog[sample.name] != held_batches_counter) continue;
    if (!blocking) blocking.emplace();
    const auto request =
        std::ranges::lower_bound(loader.requests, sample.time_ns, {},
                                 [](const BatchRequest& each) { return each.time.end_ns; });
    if (request == loader.requests.end() || request->time.start_ns > sample.time_ns) continue;
    const bool is_count = sample.value >= 1 && sample.value < 1e9;
    // New workers begin one after another, and so out of turn.
    if (!is_count || loader.restarting.overlap_ns(request->time) > 0) continue;
    if (blocking->stalls.empty() || blocking->stalls.back() != request->time) {
      blocking->stalls.push_back(request->time);
    }
    blocking->most_held =
        std::max(blocking->most_held.value_or(0), static_cast<std::int64_t>(sample.value));
  }
  return blocking;
}

// In any order, the steps last as long as the workers need for all of their batches.
void add_up(Blocking& blocking, const LoaderUse& loader, const LinkedRank& rank) {
  for (const Interval& stall : blocking.stalls) blocking.total_ns += rank.steady.overlap_ns(stall);
  blocking.avoidable_ns = blocking.total_ns;
  if (!loader.workers) return;
  const double making_ns =
      share_of(*loader.make_ns, *loader.workers) * static_cast<double>(loader.requests.size());
  const double slack_ns = static_cast<double>(loader.steady_ns) - making_ns;
  blocking.avoidable_ns =
      static_cast<std::int64_t>(std::clamp(slack_ns, 0.0, static_cast<double>(blocking.total_ns)));
}

std::string advise(std::int64_t longest_ns, const LoaderUse& loader, const LinkedRank& rank) {
  const std::string how =
      Wording{": in_order=False (PyTorch 2.6 or later)", ": LoaderOptions::in_order = false", ""}
          .for_trace(rank);
  return fmt::format(
      "Take batches as they finish{}. To keep the order, raise prefetch_factor until {} more are "
      "made ahead.",
      how, format_count((longest_ns + loader.use_ns() - 1) / loader.use_ns()));
}

Finding describe(const Blocking& blocking, const LoaderUse& loader, const LinkedRank& rank) {
  const double share = share_of(blocking.total_ns, loader.steady_ns);
  const std::int64_t stalls = std::ssize(blocking.stalls);
  const std::int64_t longest_ns =
      std::ranges::max(blocking.stalls, {}, &Interval::duration_ns).duration_ns();
  const std::string sign = blocking.most_held
                               ? fmt::format("with up to {} done meanwhile", *blocking.most_held)
                               : "and the next ones were ready";
  Finding finding{
      .title = "Finished batches wait behind a slow one",
      .summary =
          fmt::format("{} of step time: {} of {} batches came up to {} late, {}",
                      format_share(share), format_count(stalls),
                      format_count(std::ssize(loader.requests)), format_duration(longest_ns), sign),
      .location = loader.location,
      .fix = advise(longest_ns, loader, rank),
      .assumption =
          loader.workers
              ? "Assumes that the loop then waits only if all workers together fall behind."
              : "Assumes that the other workers, which the trace does not show, keep up.",
      .evidence = {{"share_of_step_time", share},
                   {"stalls", stalls},
                   {"longest_stall_ns", longest_ns}},
      .observed_ns = blocking.total_ns,
  };
  if (blocking.most_held) finding.evidence.emplace_back("most_held_batches", *blocking.most_held);
  if (!loader.workers) finding.doubt = {.least = 0.3};
  return finding;
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  if (missed_loader_wait(subject)) return NotChecked{ask_for_detail};
  const LoaderUse loader{rank};
  if (loader.requests.empty()) return no_loader_seen(rank);
  const auto matters = [&](std::int64_t ns) {
    return ns > 0 && share_of(ns, loader.steady_ns) >= subject.thresholds[least_share];
  };
  if (loader.workers == 0 || !matters(loader.exposed_ns) ||
      hardly_waits(subject, subject.thresholds[least_share]))
    return Clean{};

  std::optional<Blocking> blocking = declared_blocking(rank, loader);
  bool is_certain = true;
  if (!blocking) {
    StallPattern pattern = read_stall_pattern(loader);
    blocking = Blocking{.stalls = std::move(pattern.stalls)};
    is_certain = pattern.tells_of_slow_batches;
  }
  add_up(*blocking, loader, rank);
  if (!matters(blocking->avoidable_ns)) return Clean{};
  if (!is_certain) {
    return NotChecked{
        "the long waits may come from slow batches or from too few workers; record more steps, "
        "or compare a run that takes batches out of order"};
  }
  Edit fix;
  const double keeps = 1 - share_of(blocking->avoidable_ns, blocking->total_ns);
  for (const Interval& stall : blocking->stalls) fix.scale_host(stall, keeps);
  return Diagnosis{describe(*blocking, loader, rank), std::move(fix)};
}

}  // namespace

Rule loader_head_of_line_rule() {
  return {.name = "loader-head-of-line",
          .needs = {Need::detail, Need::batches},
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
