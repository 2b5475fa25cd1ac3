#include "analyzer/analyze.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "analyzer/conclusions.h"
#include "analyzer/ending/job_ending.h"
#include "analyzer/hang/solver.h"
#include "analyzer/hang/words.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/metrics/host/machine_curves.h"
#include "analyzer/metrics/metrics.h"
#include "analyzer/ranks/charts.h"
#include "analyzer/ranks/shift.h"
#include "analyzer/rules/ranks/hang.h"
#include "base/error.h"
#include "trace/model/clock.h"
#include "trace/model/kinship.h"
#include "trace/model/rank_set.h"

namespace stepscope::analyzer {

struct JobAnalysis::Rank {
  std::int64_t number() const { return analysis.report.rank; }

  RankAnalysis analysis;
  std::optional<std::int64_t> origin_ns;  // The Unix time that its times count from.
  Health health;
  Totals totals;
  StandingRank standing;
  std::optional<StepRange> all_steps;  // Whatever range was asked for.
};

namespace {

auto each_of(const auto& ranks) {
  return ranks | std::views::transform([](const auto& entry) -> auto& { return *entry.second; });
}

void add_to(Report& report, const Health& health, const Totals& totals) {
  report.health.add(health);
  for (const auto field : {&Totals::kernels, &Totals::memcpys, &Totals::memsets, &Totals::kernel_ns,
                           &Totals::recompiles}) {
    report.totals.*field += totals.*field;
  }
}

std::optional<StepRange> range_of(const std::vector<trace::Step>& steps) {
  if (steps.empty()) return std::nullopt;
  const auto [first, last] = std::ranges::minmax(steps, {}, &trace::Step::number);
  return StepRange{first.number, last.number};
}

// Without events, as in flight records alone, times count from the start of the hang.
std::shared_ptr<const Hang> hang_of(std::span<const StandingRank> ranks, std::int64_t origin_ns) {
  std::optional<Hang> hang = find_hang(ranks);
  if (!hang) return nullptr;
  const bool has_origin = origin_ns != std::numeric_limits<std::int64_t>::max() &&
                          trace::is_unix_time(origin_ns) == trace::is_unix_time(hang->since_ns);
  hang->since_ns = has_origin ? hang->since_ns - origin_ns : 0;
  return std::make_shared<const Hang>(*std::move(hang));
}

// A rule can only name a rank that has a record, and another would seem to be blamed.
void name_missing_suspect(Report& report) {
  const auto finding = std::ranges::find(report.findings, hang_rule_name, &Finding::rule);
  if (finding != report.findings.end())
    finding->rank = words_for(*report.hang).rank.value_or(finding->rank);
}

}  // namespace

JobAnalysis::JobAnalysis(AnalysisOptions options)
    : options_{std::move(options)}, ending_{std::make_unique<JobEnding>()} {}
JobAnalysis::~JobAnalysis() = default;

void JobAnalysis::add(const trace::Model& model) {
  for (const trace::RankEvents& events : model.ranks)
    add(LinkedRank{model.catalog, events, options_.steps}, model.origin_ns);
  add_launchers(model.catalog);
}

void JobAnalysis::add_launchers(const trace::Catalog& catalog) {
  for (const trace::Source& source : catalog.sources) {
    if (!has_rank(source)) ending_->add(source);
  }
}

void JobAnalysis::add(const LinkedRank& linked, std::optional<std::int64_t> origin_ns) {
  const trace::RankEvents& events = linked.events;
  std::unique_ptr<Rank>& rank = ranks_[events.rank];
  if (rank) std::erase(charted_, &rank->analysis.report);
  rank = std::make_unique<Rank>(analyze_rank(linked, options_, fix_order_), origin_ns);
  rank->health = health_of(linked, options_.steps);
  add_totals(linked, rank->totals);
  rank->standing = read_standing(linked.catalog, events.rank, events.sources);
  for (const trace::SourceId id : events.sources) ending_->add(linked.catalog.sources[id]);
  if (options_.steps != StepRange{}) rank->all_steps = range_of(find_steps(linked));
  if (options_.shows(events.rank)) keep_charts_of_few(linked, rank->analysis.report);
}

void JobAnalysis::keep_charts_of_few(const LinkedRank& linked, RankReport& added) {
  charted_.push_back(&added);
  if (ranks_.size() > most_ranks_with_charts) drop_most_charts(charted_);
  if (!options_.with_timelines || std::ranges::count(charted_, &added) == 0) return;
  added.timeline = median_step_timeline(linked);
  added.machine_curves = brief_machine_curves(linked);
}

void JobAnalysis::check_selection() const {
  const auto is_shown = [this](const Rank& rank) { return options_.shows(rank.number()); };
  if (options_.rank && !ranks_.contains(*options_.rank)) {
    const auto numbers = std::views::keys(ranks_);
    throw Error{fmt::format("there is no rank {}; the ranks are {}", *options_.rank,
                            trace::RankSet{{numbers.begin(), numbers.end()}}.text())};
  }
  if (options_.steps == StepRange{}) return;
  std::vector<std::int64_t> numbers;
  for (const Rank& rank : each_of(ranks_) | std::views::filter(is_shown)) {
    if (!rank.analysis.report.steps.empty()) return;
    if (rank.all_steps)
      numbers.insert(numbers.end(), {rank.all_steps->first, rank.all_steps->last});
  }
  if (numbers.empty()) throw Error{"there are no steps to choose from"};
  const auto [first, last] = std::ranges::minmax(numbers);
  throw Error{fmt::format("no step is in that range; the steps are {} to {}", first, last)};
}

// Beside ranks that have Unix time, one that does not starts with the job.
void JobAnalysis::set_apart_own_clocks() {
  const auto has_unix_time = [](const Rank& rank) {
    return trace::is_unix_time(rank.origin_ns.value_or(0));
  };
  if (std::ranges::none_of(each_of(ranks_), has_unix_time)) return;
  for (Rank& rank : each_of(ranks_)) {
    if (!rank.origin_ns || has_unix_time(rank)) continue;
    rank.origin_ns.reset();
    rank.health.add(
        {trace::HealthCause::clock_guessed,
         1,
         fmt::format("rank {} has a clock of its own, and is shown as if it began with the others",
                     rank.number()),
         {rank.number()}});
  }
}

Report JobAnalysis::finish() && {
  check_selection();
  set_apart_own_clocks();
  std::int64_t origin_ns = std::numeric_limits<std::int64_t>::max();
  for (const Rank& rank : each_of(ranks_))
    origin_ns = std::min(origin_ns, rank.origin_ns.value_or(origin_ns));

  Report report;
  std::vector<RankAnalysis> analyses;
  analyses.reserve(ranks_.size());
  std::vector<StandingRank> standing;
  for (Rank& rank : each_of(ranks_)) {
    if (options_.shows(rank.number())) add_to(report, rank.health, rank.totals);
    const std::int64_t shift_ns = rank.origin_ns.value_or(origin_ns) - origin_ns;
    shift_times(rank.analysis.report, shift_ns);
    rank.analysis.schedule.clock_offset_ns = shift_ns;
    analyses.push_back(std::move(rank.analysis));
    standing.push_back(std::move(rank.standing));
  }
  report.hang = hang_of(standing, origin_ns);
  ranks_.clear();
  conclude(std::move(analyses), fix_order_, options_, report);
  ending_->conclude(report);
  name_missing_suspect(report);
  report.health.coverage.missing_ranks = report.job.missing_ranks;
  return report;
}

Report analyze(const trace::Model& model, const AnalysisOptions& options) {
  JobAnalysis job{options};
  job.add(model);
  return std::move(job).finish();
}

}  // namespace stepscope::analyzer
