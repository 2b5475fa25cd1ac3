#include "analyzer/plan/stages.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "analyzer/metrics/steps/overhead.h"
#include "analyzer/rules/echo.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

// Of the step.
constexpr double least_leading_share = 0.01;
constexpr double least_planned_share = 0.001;
// A stage that gives this much of its saving by itself needs none before it.
constexpr double independent_part = 0.9;

struct Fix {
  std::int64_t own_ns(std::size_t rank) const { return std::min(added_ns[rank], alone_ns[rank]); }

  std::string_view rule;
  std::vector<std::int64_t> added_ns;  // By rank, over all of its periods.
  std::vector<std::int64_t> alone_ns;
  // For the job, in one step. These include what the rule has found in steps that are not replayed.
  std::int64_t job_added_ns = 0;
  std::int64_t job_alone_ns = 0;
  std::int64_t unreplayed_ns = 0;
};

struct Stage {
  std::int64_t sum_of(std::int64_t Fix::* field) const {
    std::int64_t sum_ns = 0;
    for (const Fix& fix : fixes) sum_ns += fix.*field;
    return sum_ns;
  }
  std::int64_t saving_ns() const { return sum_of(&Fix::job_added_ns); }
  // Each fix has what it gives by itself. The rest goes to those that give least, up to this level.
  std::int64_t least_share_ns(std::size_t rank) const {
    std::int64_t left_ns = 0;
    std::vector<std::int64_t> own_ns;
    for (const Fix& fix : fixes) {
      left_ns += fix.added_ns[rank];
      own_ns.push_back(fix.own_ns(rank));
    }
    std::ranges::sort(own_ns);
    for (; own_ns.size() > 1 && own_ns.back() > left_ns / std::ssize(own_ns); own_ns.pop_back())
      left_ns -= own_ns.back();
    return left_ns / std::ssize(own_ns);
  }

  std::vector<Fix> fixes;
};

std::int64_t steps_of(const RankReport& rank) {
  return std::max<std::int64_t>(rank.steady_steps, 1);
}

// The steps with detail may have missed what takes the time.
std::int64_t mean_step_ns(const RankReport& rank) {
  const std::int64_t replayed_ns =
      (rank.replayed_ns - rank.profiler_ns.value_or(0)) / steps_of(rank);
  const auto is_left_out = [](const StepFacts& step) {
    return step.detail != StepDetail::whole || step.state == StepState::rare;
  };
  if (!rank.step_times ||
      std::ranges::none_of(std::span{rank.step_facts}.subspan(rank.warmup_steps), is_left_out))
    return replayed_ns;
  const std::int64_t mean_ns = rank.step_times->total_ns / std::ssize(rank.step_costs_ns);
  return has_own_times(timed_steps(rank)) ? mean_ns : std::max(replayed_ns, mean_ns);
}

class Planner {
 public:
  Planner(std::optional<std::int64_t> only_rank, Report& report) : report_{report} {
    for (std::size_t at = 0; at < report.ranks.size(); ++at) {
      const RankReport& rank = report.ranks[at];
      place_of_rank_[rank.rank] = at;
      if (only_rank.value_or(rank.rank) == rank.rank) pacers_.push_back(at);
    }
    const auto has_steps = [&](std::size_t at) { return !report.ranks[at].steps.empty(); };
    report.plan.has_steps = std::ranges::any_of(pacers_, has_steps);
    if (report.plan.has_steps) std::erase_if(pacers_, std::not_fn(has_steps));
    report.plan.step_ns = pace_ns(std::vector<std::int64_t>(report.ranks.size()));
    for (Finding& finding : report.findings) findings_[finding.rule].push_back(&finding);
  }

  void run(const std::vector<Savings>& replayed) {
    std::vector<Fix> fixes = list_fixes(replayed);
    join_echoes(fixes);
    join_compiles();
    for (Fix& fix : fixes) add_stage(std::move(fix));
    std::int64_t step_ns = report_.plan.step_ns;
    for (const Stage& stage : stages_) {
      credit(stage);
      const std::int64_t saving_ns = std::min(stage.saving_ns(), step_ns);
      if (saving_ns <= 0 || !is_worth(saving_ns, least_planned_share)) continue;
      step_ns -= saving_ns;
      Plan::Stage& planned =
          report_.plan.stages.emplace_back(Plan::Stage{.saving_ns = saving_ns, .step_ns = step_ns});
      for (const Fix& fix : stage.fixes) planned.rules.emplace_back(fix.rule);
    }
    sort_findings();
  }

 private:
  bool is_worth(std::int64_t ns, double share) const {
    return share_of(ns, report_.plan.step_ns) >= share;
  }

  // The job goes as fast as its slowest rank.
  std::int64_t pace_ns(std::span<const std::int64_t> saved_ns) const {
    std::int64_t slowest_ns = 0;
    for (const std::size_t at : pacers_) {
      const RankReport& rank = report_.ranks[at];
      slowest_ns = std::max(slowest_ns, mean_step_ns(rank) - saved_ns[at] / steps_of(rank));
    }
    return slowest_ns;
  }

  std::vector<Fix> list_fixes(const std::vector<Savings>& replayed) {
    std::vector<Fix> fixes;
    std::vector<std::int64_t> so_far_ns(report_.ranks.size());
    const std::vector<std::int64_t> nothing = so_far_ns;
    for (const auto& [rule, added_ns, alone_ns] : replayed) {
      const std::int64_t before_ns = pace_ns(so_far_ns);
      std::ranges::transform(so_far_ns, added_ns, so_far_ns.begin(), std::plus{});
      fixes.push_back({all_rules()[rule].name, added_ns, alone_ns, before_ns - pace_ns(so_far_ns),
                       report_.plan.step_ns - pace_ns(alone_ns)});
    }
    for (const Rule& rule : all_rules()) {
      std::optional<std::int64_t> unreplayed_ns;
      for (const Finding* finding : findings_[std::string{rule.name}])
        unreplayed_ns = std::max(unreplayed_ns, finding->saving_ns_per_step);
      if (!unreplayed_ns) continue;
      auto fix = std::ranges::find(fixes, rule.name, &Fix::rule);
      if (fix == fixes.end()) fix = fixes.insert(fix, {rule.name, nothing, nothing});
      fix->unreplayed_ns = *unreplayed_ns;
      fix->job_added_ns += *unreplayed_ns;
      fix->job_alone_ns += *unreplayed_ns;
    }
    std::erase_if(fixes, [this](const Fix& fix) { return findings_of(fix).empty(); });
    return fixes;
  }

  const std::vector<Finding*>& findings_of(const Fix& fix) {
    return findings_[std::string{fix.rule}];
  }

  bool name_one_place(const Fix& one, const Fix& other) {
    std::set<std::pair<std::int64_t, std::string_view>> places;
    for (const Finding* each : findings_of(other)) places.emplace(each->rank, each->location);
    return std::ranges::all_of(findings_of(one), [&](const Finding* finding) {
      return !finding->location.empty() && places.contains({finding->rank, finding->location});
    });
  }

  // A general rule may see the time that another rule explains. What little it adds is that one's.
  // Its finding stays, since a gate may ask for it.
  void join_echoes(std::vector<Fix>& fixes) {
    for (auto fix = fixes.begin(); fix != fixes.end(); ++fix) {
      if (fix == fixes.begin() || !find_rule(fix->rule)->is_general || fix->job_alone_ns == 0)
        continue;
      auto cause = std::find_if(fixes.begin(), fix,
                                [&](const Fix& earlier) { return name_one_place(*fix, earlier); });
      if (share_of(fix->job_added_ns, fix->job_alone_ns) >= (cause == fix ? 0.1 : 0.5)) continue;
      if (cause == fix)
        cause = std::ranges::max_element(fixes.begin(), fix, {}, &Fix::job_added_ns);
      cause->job_alone_ns += fix->job_added_ns;
      cause->job_added_ns += std::exchange(fix->job_added_ns, 0);
      for (std::size_t rank = 0; rank < fix->added_ns.size(); ++rank) {
        cause->alone_ns[rank] += fix->added_ns[rank];
        cause->added_ns[rank] += std::exchange(fix->added_ns[rank], 0);
      }
      for (Finding* finding : findings_of(*fix)) explain_by(cause->rule, *finding);
    }
  }

  // What a general rule finds to be paid once is compiling, which its own rules explain better.
  void join_compiles() {
    const auto compile = std::ranges::find_if(report_.findings, [](const Finding& each) {
      return find_rule(each.rule)->points_at == PointsAt::compiles && each.saving_ns > 0;
    });
    if (compile == report_.findings.end() || !report_.plan.has_steps) return;
    for (Finding& finding : report_.findings) {
      if (!find_rule(finding.rule)->is_general || finding.is_replayed ||
          finding.saving_ns_per_step || !finding.saving_ns)
        continue;
      finding.saving_ns = 0;
      explain_by(compile->rule, finding);
    }
  }

  // The replay's order is the best for the rank that chose it. Only for other ranks, or for what
  // was not replayed, can a later stage be larger without needing the earlier one.
  bool can_go_ahead(const Stage& later, const Stage& earlier) const {
    const auto is_unreplayed = [](const Stage& stage) {
      return 2 * stage.sum_of(&Fix::unreplayed_ns) > stage.saving_ns();
    };
    if (!is_worth(later.saving_ns(), least_leading_share) || is_unreplayed(later) ||
        is_unreplayed(earlier))
      return true;
    const bool is_chosen_order =
        report_.ranks.size() == 1 && is_worth(earlier.saving_ns(), least_leading_share);
    return !is_chosen_order &&
           share_of(later.sum_of(&Fix::job_alone_ns), later.saving_ns()) >= independent_part;
  }

  void add_stage(Fix fix) {
    stages_.push_back({{std::move(fix)}});
    for (std::size_t at = stages_.size() - 1;
         at > 0 && stages_[at].saving_ns() > stages_[at - 1].saving_ns(); --at) {
      Stage& later = stages_[at];
      if (can_go_ahead(later, stages_[at - 1])) {
        std::swap(later, stages_[at - 1]);
      } else {
        std::ranges::move(later.fixes, std::back_inserter(stages_[at - 1].fixes));
        stages_.erase(stages_.begin() + static_cast<std::ptrdiff_t>(at));
      }
    }
  }

  void credit(const Stage& stage) {
    for (const Fix& fix : stage.fixes) {
      for (Finding* finding : findings_of(fix)) {
        const std::size_t at = place_of_rank_.at(finding->rank);
        const RankReport& rank = report_.ranks[at];
        if (!finding->is_replayed) continue;
        const std::int64_t share_ns = std::max(fix.own_ns(at), stage.least_share_ns(at));
        finding->saving_ns = finding->saving_ns.value_or(0) + share_ns;
        if (rank.steady_steps == 0) continue;
        const std::int64_t unreplayed_ns = finding->saving_ns_per_step.value_or(0);
        finding->saving_ns_per_step = unreplayed_ns + share_ns / rank.steady_steps;
        finding->saving_alone_ns_per_step = unreplayed_ns + fix.alone_ns[at] / rank.steady_steps;
      }
    }
  }

  // By what the whole run gains, so that a cost which is paid once has its place among the stages.
  void sort_findings() {
    double steps = 1;
    for (const std::size_t at : pacers_)
      steps = std::max(steps, static_cast<double>(report_.ranks[at].steps.size()));
    std::map<std::string_view, std::pair<double, std::ptrdiff_t>> stage_by_rule;
    for (const Stage& stage : stages_) {
      for (const Fix& fix : stage.fixes)
        stage_by_rule[fix.rule] = {static_cast<double>(stage.saving_ns()) * steps,
                                   stages_.data() - &stage};
    }
    const double least_ns = least_leading_share * static_cast<double>(report_.plan.step_ns) * steps;
    std::ranges::stable_sort(report_.findings, std::ranges::greater{}, [&](const Finding& finding) {
      const auto planned = stage_by_rule.find(finding.rule);
      const auto gain =
          planned != stage_by_rule.end()
              ? planned->second
              : std::pair{static_cast<double>(finding.saving_ns.value_or(0)), std::ptrdiff_t{1}};
      // Memory, and what cannot be estimated, matter more than next to no time.
      const bool is_timed = finding.saving_ns || finding.saving_ns_per_step;
      const bool is_large = gain.first > 0 && gain.first >= least_ns;
      return std::tuple{finding.stops_the_job,
                        is_large,
                        !is_large && (!is_timed || finding.saving_bytes),
                        gain,
                        finding.saving_ns_per_step,
                        finding.saving_ns,
                        !find_rule(finding.rule)->is_general,
                        finding.saving_bytes,
                        finding.observed_ns};
    });
  }

  Report& report_;
  std::map<std::int64_t, std::size_t> place_of_rank_;
  std::vector<std::size_t> pacers_;  // The ranks whose steps the plan is about.
  std::map<std::string, std::vector<Finding*>> findings_;
  std::vector<Stage> stages_;
};

}  // namespace

void make_plan(const std::vector<Savings>& replayed, std::optional<std::int64_t> only_rank,
               Report& report) {
  Planner{only_rank, report}.run(replayed);
}

}  // namespace stepscope::analyzer
