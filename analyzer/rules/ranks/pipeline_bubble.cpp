// Stages of a pipeline that wait for each other.
//
// If stage i works for W(i) in a step of m micro-batches, the step takes
//   max W + (sum W - max W) / m.
// The second term is the bubble, in which the heaviest stage waits for the pipeline to fill and to
// drain. With p equal stages it is (p - 1) / (m + p - 1) of the step. A schedule may do better than
// that, so no more is promised than the stages were seen to wait.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "analyzer/evidence/traffic/backward_passes.h"
#include "analyzer/evidence/traffic/pipeline_stage.h"
#include "analyzer/ranks/meetings.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using Style = PipelineStage::Style;

// Of step time. Four micro-batches for each stage leave less than this.
constexpr Threshold least_bubble_share{"pipeline-bubble-share", 0.2};
constexpr Threshold least_imbalance_share{"pipeline-imbalance-share", 0.1};
constexpr std::int64_t passes_for_each_stage = 4;
// Where the stages take all cores, gloo's thread waits about so long for one, for each micro-batch
// that passes between two busy stages.
constexpr double wait_for_core_ns = 400'000;

std::string duration(double ns) { return format_duration(std::llround(ns)); }

// The ranks, by their place, that hold each stage. The first stage comes first.
std::vector<std::vector<std::size_t>> find_stages(const Job& job) {
  std::vector<std::size_t> ranks;
  for (std::size_t at = 0; at < job.calls.size(); ++at) {
    if (job.calls[at].stage) ranks.push_back(at);
  }
  const auto turnaround = [&](std::size_t at) { return job.calls[at].stage->turnaround_ns; };
  std::ranges::stable_sort(ranks, std::ranges::greater{}, turnaround);

  std::map<std::int64_t, std::size_t> pipeline_of;
  const auto shape = std::ranges::find(job.shape, Axis::pipeline, &Dimension::axis);
  for (std::size_t at = 0; shape != job.shape.end() && at < shape->groups.size(); ++at) {
    for (const std::int64_t rank :
         trace::RankSet::parse(shape->groups[at]).value_or(trace::RankSet{}).all())
      pipeline_of[rank] = at;
  }
  const bool are_matched = std::ranges::all_of(
      ranks, [&](std::size_t at) { return pipeline_of.contains(job.numbers[at]); });

  double least_pass_ns = std::numeric_limits<double>::max();
  for (const std::size_t at : ranks) {
    const PipelineStage& stage = *job.calls[at].stage;
    least_pass_ns = std::min(least_pass_ns, stage.work_ns / static_cast<double>(stage.passes));
  }
  std::vector<std::vector<std::size_t>> stages;
  std::map<std::size_t, std::size_t> seen;  // By pipeline.
  for (const std::size_t at : ranks) {
    std::size_t stage = stages.size();
    if (are_matched) {
      stage = seen[pipeline_of[job.numbers[at]]]++;
    } else if (stage > 0 && turnaround(stages.back().back()) - turnaround(at) < least_pass_ns / 2) {
      --stage;  // A micro-batch needs a whole pass longer to come back to the stage before.
    }
    stages.resize(std::max(stages.size(), stage + 1));
    stages[stage].push_back(at);
  }
  return stages;
}

class Pipeline {
 public:
  // Of the ranks that hold one stage, the typical one speaks for it. A slow one is a straggler.
  Pipeline(const Job& job, std::vector<std::vector<std::size_t>> stages) : job_{job} {
    double busy_ns = 0;
    for (std::vector<std::size_t>& ranks : stages) {
      std::ranges::sort(ranks, {}, [&](std::size_t at) { return job.calls[at].stage->work_ns; });
      ranks_.push_back(ranks[(ranks.size() - 1) / 2]);
      const PipelineStage& stage = *job.calls[ranks_.back()].stage;
      work_ns_.push_back(stage.work_ns);
      passes_ = std::max(passes_, static_cast<double>(stage.passes));
      step_ns_ = std::max(step_ns_, stage.step_ns);
      busy_ns = std::max(busy_ns, stage.step_ns - stage.idle_ns);
    }
    idle_ns_ = step_ns_ - busy_ns;
    const auto neighbours =
        std::ranges::count(job.calls, job.calls[ranks_.front()].host, &RankCalls::host);
    if (first().ranks_to_fill_cores.value_or(HUGE_VAL) <= static_cast<double>(neighbours))
      handover_ns_ = wait_for_core_ns;
    if (job.world_size() > std::ssize(job.numbers)) add_missing_stages();
  }

  JobVerdict judge(const Thresholds& thresholds) const {
    if (work_ns_.size() < 2) return {};
    const double others_ns = sum_ns() - most_ns();
    const double bubble_ns = std::min(others_ns / passes_, idle_ns_);
    const double imbalance_ns = (most_ns() - mean_ns()) * (1 - 1 / passes_);
    std::optional<Finding> found;
    std::size_t blamed = ranks_.front();
    if (passes_ > 1 && !has_missing_stages() && first().runs_one_at_a_time &&
        2 * idle_ns_ > others_ns + others_ns / passes_) {
      found = for_taking_turns(std::min(idle_ns_, others_ns) - bubble_ns);
    } else if (bubble_ns >= thresholds[least_bubble_share] * step_ns_) {
      found = for_bubble(bubble_ns);
    }
    if (imbalance_ns >= thresholds[least_imbalance_share] * step_ns_ &&
        (!found || found->saving_ns_per_step < imbalance_ns)) {
      found = for_imbalance(std::max(imbalance_ns - passes_ * handover_ns_, imbalance_ns / 2));
      if (heaviest() < ranks_.size()) blamed = ranks_[heaviest()];
    }
    if (!found) return {};
    const RankCalls& rank = job_.calls[blamed];
    const auto steps = std::ssize(rank.period_ns);
    found->location = rank.stage->location;
    found->evidence.insert(found->evidence.end(), {{"stages", std::ssize(work_ns_)},
                                                   {"micro_batches", first().micro_batches}});
    found->observed_ns = *found->observed_ns * steps;
    found->saving_alone_ns_per_step = found->saving_ns_per_step;
    if (found->saving_ns_per_step) found->saving_ns = *found->saving_ns_per_step * steps;
    if (handover_ns_ > 0 && found->saving_ns_per_step)
      found->assumption += " With no core to spare, each transfer also waits for one.";
    if (has_missing_stages()) {
      found->assumption += " The stages without a trace are judged by this one's waits.";
      found->doubt = {.least = 0.5, .most = 1.25};
    }
    return {.verdict = Diagnosis{*std::move(found)},
            .worst = blamed,
            .explains = explains_the_rest() ? std::vector<std::string_view>{"exposed-communication"}
                                            : std::vector<std::string_view>{}};
  }

 private:
  const PipelineStage& stage(std::size_t at) const { return *job_.calls[ranks_[at]].stage; }
  const PipelineStage& first() const { return stage(0); }
  bool has_missing_stages() const { return work_ns_.size() > ranks_.size(); }
  std::size_t heaviest() const { return std::ranges::max_element(work_ns_) - work_ns_.begin(); }
  double most_ns() const { return work_ns_[heaviest()]; }
  double sum_ns() const { return std::reduce(work_ns_.begin(), work_ns_.end()); }
  double mean_ns() const { return sum_ns() / static_cast<double>(work_ns_.size()); }

  // A stage that is done waits for the others in whichever collective comes next. But what even the
  // last to be done spends in collectives is their own cost.
  bool explains_the_rest() const {
    constexpr double small_share = 0.1;
    return std::ranges::any_of(ranks_, [&](std::size_t at) {
      const PipelineStage& each = *job_.calls[at].stage;
      return each.communication_ns - each.waiting_ns < small_share * step_ns_;
    });
  }

  // They are taken to be like those that are there. A wait that this leaves is for a heavier one.
  void add_missing_stages() {
    const double usual_ns = mean_ns();
    const double waiting_ns = stage(heaviest()).waiting_ns;
    std::int64_t stages = first().stages;
    if (stages == 0 && usual_ns > 0) {
      stages = std::min<std::int64_t>(
          std::llround(std::ceil(waiting_ns * passes_ / usual_ns - 0.5)) + 1, *job_.world_size());
    }
    const auto missing =
        std::min(stages - std::ssize(work_ns_), *job_.world_size() - std::ssize(job_.numbers));
    if (missing <= 0) return;
    work_ns_.resize(work_ns_.size() + static_cast<std::size_t>(missing), usual_ns);
    const double left_ns = waiting_ns - (sum_ns() - most_ns()) / passes_;
    if (left_ns > 0) work_ns_.back() = most_ns() + left_ns;
  }

  std::string set_micro_batches(std::int64_t factor) const {
    const std::int64_t count = first().micro_batches * factor;
    const std::string cut = fmt::format("Cut each batch into {} micro-batches", count);
    switch (first().style) {
      case Style::pytorch:
        return fmt::format("{}: pass n_microbatches={} to the schedule.", cut, count);
      case Style::megatron: return fmt::format("{}: divide --micro-batch-size by {}.", cut, factor);
      case Style::deepspeed:
        return fmt::format(
            "{}: set gradient_accumulation_steps to {}, and divide "
            "train_micro_batch_size_per_gpu by {}.",
            cut, count, factor);
      case Style::own: break;
    }
    return cut + ", and start each before the one before it has come back.";
  }

  // How much longer than the heaviest stage's present work the passes would take.
  double excess_ns(std::int64_t factor) const {
    const double passes = passes_ * static_cast<double>(factor);
    const double added_ns =
        (passes - passes_) * stage(std::min(heaviest(), ranks_.size() - 1)).pass_cost_ns;
    const auto others = static_cast<double>(work_ns_.size() - 1);
    return added_ns + (passes - passes_) * handover_ns_ +
           (sum_ns() - most_ns() + others * added_ns) / passes;
  }

  Finding for_bubble(double bubble_ns) const {
    const auto enough = static_cast<double>(passes_for_each_stage * std::ssize(work_ns_));
    std::int64_t best = 2;
    for (std::int64_t factor = 2; passes_ * static_cast<double>(factor) < 2 * enough; factor *= 2) {
      if (excess_ns(factor) < excess_ns(best)) best = factor;
    }
    Finding finding{
        .title = "The pipeline's stages wait for it to fill and drain",
        .summary = fmt::format("With {} and {}, even the busiest stage waits for {} a step ({}).",
                               format_count(std::ssize(work_ns_), "stage"),
                               first().micro_batches == 1
                                   ? "1 micro-batch"
                                   : fmt::format("{} micro-batches", first().micro_batches),
                               duration(bubble_ns), format_share(bubble_ns / step_ns_)),
        .evidence = {{"cause", "bubble"}, {"share_of_step", bubble_ns / step_ns_}},
        .observed_ns = std::llround(bubble_ns)};
    const double saving_ns = bubble_ns - excess_ns(best);
    if (saving_ns < bubble_ns / 10) {
      finding.fix = fmt::format(
          "Smaller micro-batches would cost what they save. Keep their size, and raise the batch "
          "to {} micro-batches.",
          std::llround(std::ceil(enough / passes_)) * first().micro_batches);
      return finding;
    }
    finding.fix = set_micro_batches(best);
    finding.assumption = "Assumes that each further micro-batch adds the fixed cost of one pass.";
    finding.evidence.emplace_back("wanted_micro_batches", first().micro_batches * best);
    finding.saving_ns_per_step = std::llround(saving_ns);
    if (!first().knows_shapes) finding.doubt = {.least = 0.6, .most = 1};
    return finding;
  }

  Finding for_taking_turns(double saving_ns) const {
    return {.title = "The pipeline's stages take turns",
            .summary = fmt::format(
                "Each of the {} micro-batches comes back before the next starts, so even the "
                "busiest stage waits for {} a step ({}).",
                first().micro_batches, duration(idle_ns_), format_share(idle_ns_ / step_ns_)),
            .fix =
                "Start the next micro-batch's forward pass before waiting for this one's "
                "gradient, as the GPipe and 1F1B schedules do.",
            .assumption = "Assumes that the stages work on different micro-batches at once.",
            .evidence = {{"cause", "turns"}, {"share_of_step", idle_ns_ / step_ns_}},
            .observed_ns = std::llround(idle_ns_),
            .saving_ns_per_step = std::llround(saving_ns)};
  }

  std::string name(std::size_t at) const {
    if (at >= ranks_.size()) return "a stage without a trace";
    if (has_missing_stages()) return fmt::format("the stage of rank {}", job_.numbers[ranks_[at]]);
    return fmt::format("stage {} (rank {})", at, job_.numbers[ranks_[at]]);
  }

  Finding for_imbalance(double saving_ns) const {
    const auto lightest =
        static_cast<std::size_t>(std::ranges::min_element(work_ns_) - work_ns_.begin());
    const double excess_ns = most_ns() - mean_ns();
    Finding finding{
        .title = "One stage of the pipeline has more work than the others",
        .summary = fmt::format("The others wait for {}, which works for {} a step. The lightest, "
                               "{}, works for {}.",
                               name(heaviest()), duration(most_ns()), name(lightest),
                               duration(work_ns_[lightest])),
        .fix = fmt::format(
            "Lighten {}: move {} of its work, or {} a step, to the others, first to {}.",
            name(heaviest()), format_share(excess_ns / most_ns()), duration(excess_ns),
            name(lightest)),
        .assumption = "Assumes that the layers can be divided evenly.",
        .evidence = {{"cause", "imbalance"}, {"share_of_step", saving_ns / step_ns_}},
        .observed_ns = std::llround(excess_ns),
        .saving_ns_per_step = std::llround(saving_ns)};
    if (heaviest() >= ranks_.size()) {
      finding.fix += " Give the traces of all ranks to see which it is.";
    } else if (!has_missing_stages()) {
      finding.evidence.emplace_back("stage", static_cast<std::int64_t>(heaviest()));
      if (heaviest() + 1 == work_ns_.size() && first().style == Style::megatron)
        finding.fix +=
            " It also has the head and the loss: lower --decoder-last-pipeline-num-layers.";
    }
    return finding;
  }

  const Job& job_;
  std::vector<std::size_t> ranks_;  // One for each stage that has a trace.
  std::vector<double> work_ns_;     // Of those, and then of the others.
  double passes_ = 1;
  double step_ns_ = 0;
  double handover_ns_ = 0;
  double idle_ns_ = 0;  // Of the stage that waits least.
};

JobVerdict check_job(const JobSubject& subject) {
  const Job& job = subject.job;
  // The workers of a parameter server each look like a last stage.
  const auto sends_on = [](const RankCalls& rank) { return rank.stage && rank.stage->sends_on; };
  if (job.world_size() <= std::ssize(job.numbers) && std::ranges::none_of(job.calls, sends_on))
    return {};
  std::vector<std::vector<std::size_t>> stages = find_stages(job);
  if (stages.empty()) return {};
  return Pipeline{job, std::move(stages)}.judge(subject.thresholds);
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  if (!may_have_pairs(rank) || !find_backward_passes(rank).empty()) return Clean{};
  return NotChecked{
      "the trace has sends and receives, but no backward pass to count micro-batches by; record "
      "the operators too"};
}

}  // namespace

Rule pipeline_bubble_rule() {
  return {.name = "pipeline-bubble",
          .needs = {Need::detail, Need::collectives, Need::gpu_idle_time},
          .thresholds = {least_bubble_share, least_imbalance_share},
          .applies = may_communicate,
          .check = check,
          .check_job = check_job,
          .points_at = PointsAt::collectives};
}

}  // namespace stepscope::analyzer
