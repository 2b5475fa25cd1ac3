#include "analyzer/link/steps/step_table.h"

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "analyzer/link/passes.h"
#include "analyzer/link/steps/capture_windows.h"
#include "analyzer/link/steps/hung_steps.h"
#include "analyzer/link/steps/paused_steps.h"
#include "analyzer/link/steps/step_passes.h"
#include "analyzer/link/steps/steps.h"
#include "base/statistics.h"
#include "trace/model/removed_detail.h"

namespace stepscope::analyzer {
namespace {

using trace::Step;

// A stub has less than this part of the work of each of the few steps before it.
constexpr std::int64_t stub_fraction = 4;
constexpr std::size_t steps_compared_with_stub = 4;

std::int64_t amount_of_work(const LinkedRank& rank, const Step& step) {
  const auto is_operation = [&](SpanIndex index) {
    const trace::Span& span = rank.events.spans[index];
    return rank.is_in_loop(span) && trace::is_operation(rank.site(span).kind);
  };
  std::int64_t amount = 0;
  for (const Interval& time : rank.pauses.evaluations.time.gaps_in(interval_of(step))) {
    amount += std::ranges::count_if(rank.spans_in(time), is_operation) +
              std::ssize(rank.work_issued_in(time));
  }
  return amount;
}

bool ends_in_stub(const LinkedRank& rank, std::span<const Step> run) {
  if (run.size() < 2 || !run.back().has_detail) return false;
  const std::int64_t last = amount_of_work(rank, run.back());
  const auto before = run.first(run.size() - 1);
  return std::ranges::all_of(
      before.last(std::min(before.size(), steps_compared_with_stub)),
      [&](const Step& step) { return last * stub_fraction < amount_of_work(rank, step); });
}

// Detail makes a step longer, so the bound also stays well above the faster steps that have it.
void mark_rare(std::span<const Step> steps, std::span<StepFacts> facts) {
  if (std::ranges::all_of(steps, &Step::has_detail)) return;
  const auto mark_by = [&](auto time_of) {
    std::vector<std::int64_t> all_ns;
    std::vector<std::int64_t> detailed_ns;
    for (std::size_t at = 0; at < steps.size(); ++at) {
      all_ns.push_back(time_of(at));
      if (steps[at].has_detail) detailed_ns.push_back(time_of(at));
    }
    if (detailed_ns.empty()) return;
    const std::int64_t bound_ns =
        std::max(quantile(std::move(all_ns), 0.99), 2 * quantile(std::move(detailed_ns), 0.25));
    for (std::size_t at = 0; at < steps.size(); ++at) {
      if (time_of(at) > bound_ns) facts[at].state = StepState::rare;
    }
  };
  mark_by([&](std::size_t at) { return steps[at].duration_ns; });
  mark_by([&](std::size_t at) { return facts[at].cost_ns(); });
  // A window of four steps may hold the evaluation that comes once in fifty.
  const auto pauses = [](const Step& step) { return set_aside_ns(step) > 0; };
  if (2 * std::ranges::count_if(steps, pauses) > std::ssize(steps)) return;
  for (std::size_t at = 0; at < steps.size(); ++at) {
    if (pauses(steps[at])) facts[at].state = StepState::rare;
  }
}

std::vector<StepFacts> find_facts(const LinkedRank& rank, std::span<const Step> run) {
  std::vector<StepFacts> facts(run.size());
  const bool had_all = !run.empty() && trace::had_all_detail(rank.catalog.sources[run[0].source]);
  for (std::size_t at = 0; at < run.size(); ++at) {
    if (!run[at].has_detail)
      facts[at].detail = run[at].is_unread || had_all ? StepDetail::unread : StepDetail::summary;
  }
  mark_missing_gpu_records(rank, run, facts);
  pace_steps(rank, run, facts);

  std::span<StepFacts> whole{facts};
  // A last step that hung shows no more of the training than a stub does.
  if (ends_in_stub(rank, run) || (run.size() > 1 && has_hung(rank, run.back()))) {
    facts.back().state = StepState::stub;
    whole = whole.first(whole.size() - 1);
    run = run.first(whole.size());
  }
  const std::size_t warmup = count_warmup(rank, run);
  for (StepFacts& each : whole.first(warmup)) each.state = StepState::warmup;
  mark_rare(run.subspan(warmup), whole.subspan(warmup));
  mark_rollouts(rank, run, whole);
  return facts;
}

// The usual steps with whole detail are steady. Without any, the next best steps are the subject:
// first those that lack only the GPU's records, and then those that would have been set apart.
void choose_steady(StepTable& table) {
  const auto is_set_apart = [](const StepFacts& facts) {
    return facts.state == StepState::warmup || facts.state == StepState::stub;
  };
  if (std::ranges::all_of(table.step_facts, is_set_apart)) {
    for (StepFacts& facts : table.step_facts) facts.state = StepState::usual;
  }
  const auto merit = [](const StepFacts& facts) {
    return std::tuple{facts.detail <= StepDetail::no_gpu_records, facts.state == StepState::usual,
                      facts.detail == StepDetail::whole};
  };
  const auto best = merit(std::ranges::max(table.step_facts, {}, merit));
  std::vector<Interval> paced;
  for (std::size_t at = 0; at < table.steps.size(); ++at) {
    StepFacts& facts = table.step_facts[at];
    facts.is_steady = table.steps[at].has_detail && merit(facts) == best;
    if (!facts.is_steady) continue;
    table.periods.push_back(interval_of(table.steps[at]));
    paced.push_back(facts.paced);
  }
  table.paced = Coverage{std::move(paced)};
}

Interval window_of(std::span<const Step> steps) {
  if (steps.empty()) return {};
  return {steps.front().start_ns, std::ranges::max(steps, {}, &Step::end_ns).end_ns()};
}

}  // namespace

StepTable build_step_table(const LinkedRank& rank, StepRange range) {
  std::vector<Step> run = find_steps(rank);
  fill_in_pauses(rank, run);
  std::vector<StepFacts> facts = find_facts(rank, run);
  StepTable table;
  std::vector<Interval> gpu_unknown;
  const bool has_steps = !run.empty();
  std::size_t kept = 0;
  for (std::size_t at = 0; at < run.size(); ++at) {
    if (!run[at].has_detail) table.undetailed.add(interval_of(run[at]));
    if (!run[at].has_stored_detail()) table.summarized.add(interval_of(run[at]));
    if (facts[at].detail == StepDetail::no_gpu_records) gpu_unknown.push_back(facts[at].paced);
    if (!range.contains(run[at].number)) continue;
    run[kept] = run[at];
    facts[kept++] = facts[at];
  }
  run.resize(kept);
  facts.resize(kept);
  table.steps = std::move(run);
  table.step_facts = std::move(facts);
  if (!table.steps.empty()) choose_steady(table);
  if (!has_steps) {
    table.periods = capture_windows(rank);
    cut_off_hang(rank, table.periods);
    table.paced = Coverage{table.periods};
    if (lacks_all_kernels(rank)) gpu_unknown = table.periods;
  }
  table.warmup_steps = std::ranges::count(table.step_facts, StepState::warmup, &StepFacts::state);
  if (range != StepRange{}) table.window = window_of(table.steps);
  table.steady = Coverage{table.periods};
  table.gpu_unknown = Coverage{std::move(gpu_unknown)};
  return table;
}

const StepFacts& StepTable::facts_of(const Step& step) const {
  // Steps are nearly always numbered in a row, and rules ask for each of millions.
  const std::size_t guess = steps.empty() ? 0
                                          : static_cast<std::size_t>(step.number) -
                                                static_cast<std::size_t>(steps.front().number);
  if (guess < steps.size() && steps[guess].number == step.number &&
      steps[guess].start_ns == step.start_ns)
    return step_facts[guess];
  const auto together = std::ranges::equal_range(steps, step.start_ns, {}, &Step::start_ns);
  const auto found = std::ranges::find(together, step.number, &Step::number);
  if (found == together.end()) throw std::out_of_range{"facts_of: the table has no such step"};
  return step_facts[found - steps.begin()];
}

std::span<const Step> steps_after_warmup(const StepTable& table) {
  const bool has_stub = !table.steps.empty() && table.step_facts.back().state == StepState::stub;
  return std::span{table.steps}
      .first(table.steps.size() - (has_stub ? 1 : 0))
      .subspan(table.warmup_steps);
}

std::vector<Step> steady_steps_of(const StepTable& table) {
  std::vector<Step> steady;
  for (std::size_t at = 0; at < table.steps.size(); ++at) {
    if (table.step_facts[at].is_steady) steady.push_back(table.steps[at]);
  }
  return steady;
}

std::vector<std::int64_t> costs_of(const StepTable& table, std::span<const Step> steps) {
  std::vector<std::int64_t> costs_ns;
  costs_ns.reserve(steps.size());
  for (const Step& step : steps) costs_ns.push_back(table.facts_of(step).cost_ns());
  return costs_ns;
}

}  // namespace stepscope::analyzer
