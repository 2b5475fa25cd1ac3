#include "analyzer/evidence/traffic/pipeline_stage.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analyzer/evidence/operators.h"
#include "analyzer/evidence/traffic/transfers.h"
#include "analyzer/link/host/process.h"
#include "analyzer/link/steps/step_passes.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/metrics/host/machine.h"
#include "analyzer/ranks/meetings.h"
#include "analyzer/units.h"
#include "base/statistics.h"
#include "dialects/collectives.h"

namespace stepscope::analyzer {
namespace {

using When = Transfer::When;

// What a kernel takes however little it has to do, and an operator on a CPU.
constexpr double least_kernel_ns = 4'000;
constexpr double least_operator_ns = 2'000;
// Passing over a layer's weights and their gradients takes as long as multiplying so many rows.
constexpr double rows_of_weights_on_gpu = 150;
constexpr double rows_of_weights_on_cpu = 15;
constexpr double passes_over_weights = 4;

struct Times {
  Coverage pairs;   // The sends and receives.
  Coverage others;  // The collectives that come once in a step.
  std::int64_t pair_count = 0;
  std::int64_t calling_ns = 0;  // On a CPU, the calls themselves copy what they send.
  const Transfer* longest = nullptr;
};

Times times_of(const Transfers& transfers) {
  const LinkedRank& rank = transfers.rank;
  Times times;
  std::vector<Interval> pairs;
  std::vector<Interval> others;
  std::vector<Interval> in_layers;
  for (const Transfer& each : transfers.all) {
    const Interval& time = rank.collectives[each.collective].time;
    if (each.load != Load::stage) {
      const bool is_in_layer = each.load != Load::gradients && !each.is_slight() &&
                               (each.when == When::forward || each.when == When::backward);
      (is_in_layer ? in_layers : others).push_back(time);
      continue;
    }
    pairs.push_back(time);
    if (!each.is_steady) continue;
    ++times.pair_count;
    if (!rank.has_gpu_work() && each.issuer != rank.collectives[each.collective].span)
      times.calling_ns += rank.events.spans[each.issuer].duration_ns;
    if (times.longest == nullptr || each.exposed_ns > times.longest->exposed_ns)
      times.longest = &each;
  }
  const Coverage exposed =
      (rank.activity[Part::communication] & rank.paced) - Coverage{std::move(in_layers)};
  times.pairs = exposed & Coverage{std::move(pairs)};
  times.others = (exposed & Coverage{std::move(others)}) - times.pairs;
  return times;
}

// What no schedule overlaps, and what other rules judge.
std::int64_t outside_passes_ns(const Transfers& transfers) {
  const LinkedRank& rank = transfers.rank;
  std::int64_t ns = 0;
  for (const Update& update : transfers.updates) {
    if (rank.steady.contains(update.time.start_ns)) ns += cost_ns(rank, update.span);
  }
  for (const Part part :
       {Part::loader, Part::garbage_collection, Part::checkpoint, Part::evaluation, Part::compile})
    ns += rank.activity[part].overlap_ns(rank.paced);
  return ns;
}

// When the device came to what the host began then.
std::int64_t on_device(const LinkedRank& rank, std::int64_t host_ns) {
  for (const GpuIndex at : rank.work_issued_in({host_ns, end_of_time_ns})) {
    const trace::GpuEvent& event = rank.events.gpu[at];
    if (rank.site(event).role != trace::Role::collective) return event.start_ns;
  }
  return host_ns;
}

double turnaround_ns(const Transfers& transfers) {
  const LinkedRank& rank = transfers.rank;
  std::vector<std::int64_t> all_ns;
  for (const Interval& period : rank.periods) {
    const auto pass = std::ranges::lower_bound(transfers.passes, period.start_ns, {},
                                               [](const auto& each) { return each.time.start_ns; });
    if (pass == transfers.passes.end() || !period.contains(pass->time.start_ns)) continue;
    // A stage may fill its buffers before it waits for its first input.
    const auto spans = rank.spans_in({pass->forward_ns, pass->time.start_ns});
    const auto heavy = std::ranges::find_if(
        spans, [&](SpanIndex at) { return is_heavy(rank.site(rank.events.spans[at]).role); });
    const std::int64_t first_ns =
        heavy == spans.end() ? pass->forward_ns : rank.events.spans[*heavy].start_ns;
    all_ns.push_back(on_device(rank, pass->time.start_ns) - on_device(rank, first_ns));
  }
  return all_ns.empty() ? 0 : static_cast<double>(lower_median(std::move(all_ns)));
}

// The share of a step's work that does not shrink with the rows of its products. A forward product
// has two in the backward pass and the sum of its gradients, and no other work passes over weights.
std::optional<double> share_of_weights(const LinkedRank& rank, double work_ns) {
  const Operators operators{rank};
  const double fixed_rows = rank.has_gpu_work() ? rows_of_weights_on_gpu : rows_of_weights_on_cpu;
  double all_ns = 0;
  double fixed_ns = 0;
  for (const SpanIndex span : rank.spans_in(rank.periods.front())) {
    if (operators.role(span) != trace::Role::matmul ||
        rank.attribution.of(span).phase == Phase::backward)
      continue;
    const auto shapes = operators.shapes(span);
    const auto input =
        std::ranges::find_if(shapes, [](const Shape& shape) { return shape.size() >= 2; });
    if (input == shapes.end()) continue;
    const auto ns = static_cast<double>(cost_ns(rank, span));
    all_ns += ns;
    if (input->size() == 2)
      fixed_ns +=
          ns * fixed_rows / (fixed_rows + std::max(static_cast<double>(input->front()), 1.0));
  }
  if (all_ns <= 0) return std::nullopt;
  return fixed_ns / std::max(all_ns, work_ns / passes_over_weights);
}

// Over the steps after warm-up.
double calls_cost_ns(const LinkedRank& rank) {
  double ns = 0;
  for (const Interval& time : rank.steady.parts()) {
    ns += rank.has_gpu_work()
              ? least_kernel_ns * static_cast<double>(rank.work_issued_in(time).size())
              : least_operator_ns * static_cast<double>(rank.spans_in(time).size());
  }
  return ns;
}

std::optional<double> ranks_to_fill_cores(const LinkedRank& rank) {
  const auto threads = loop_process(rank).threads;
  if (rank.has_gpu_work() || !threads || threads->value < 1) return std::nullopt;
  const Machine machine{rank};
  if (!machine.has(MachineCounter::allowed_cores)) return std::nullopt;
  const Interval time = machine.known_part_of(time_after_warmup(rank));
  return std::round(machine.mean(MachineCounter::allowed_cores, time)) /
         static_cast<double>(threads->value);
}

void read_schedule(const Transfers& transfers, const Transfer& pair, PipelineStage& stage) {
  using Style = PipelineStage::Style;
  stage.micro_batches = stage.passes;
  if (transfers.has(pytorch::Library::megatron)) stage.style = Style::megatron;
  if (transfers.has(trace::Wrapper::deepspeed)) stage.style = Style::deepspeed;
  if (transfers.has(trace::Wrapper::pipeline)) stage.style = Style::pytorch;

  // In the group of all ranks, only a rank that shares its part with no other is sure to be a
  // stage.
  const std::int64_t world = transfers.calls.world_size.value_or(0);
  const bool shares_part = std::ranges::any_of(transfers.all, [](const Transfer& each) {
    return each.is_steady && each.load != Load::stage && !each.is_slight();
  });
  const std::int64_t group = pair.kind->group_size > 0 ? pair.kind->group_size : world;
  if (group < world || !shares_part) stage.stages = group;

  const auto& declared = transfers.calls.layout.pipeline;
  if (!declared || declared->micro_batches == 0) return;
  stage.micro_batches = declared->micro_batches;
  if (stage.stages == 0 || stage.stages > declared->stages)
    stage.stages = declared->stages / std::max<std::int64_t>(stage.passes / stage.micro_batches, 1);
}

}  // namespace

void infer_shape_from_stages(Job& job) {
  const std::int64_t size = std::ssize(job.calls);
  const auto is_stage = [&](const RankCalls& rank) {
    return rank.stage && rank.stage->stages == size;
  };
  const auto sends_on = [](const RankCalls& rank) { return rank.stage->sends_on; };
  if (size < 2 || !job.shape.empty() || !std::ranges::all_of(job.calls, is_stage) ||
      std::ranges::none_of(job.calls, sends_on))
    return;
  std::multiset<double> turnarounds_ns;
  double least_pass_ns = HUGE_VAL;
  for (const RankCalls& rank : job.calls) {
    turnarounds_ns.insert(rank.stage->turnaround_ns);
    least_pass_ns =
        std::min(least_pass_ns, rank.stage->work_ns / static_cast<double>(rank.stage->passes));
  }
  const auto are_copies = [&](double one, double next) { return next - one < least_pass_ns / 2; };
  if (std::ranges::adjacent_find(turnarounds_ns, are_copies) != turnarounds_ns.end()) return;
  Dimension pipeline{.axis = Axis::pipeline, .size = size, .is_inferred = true};
  pipeline.groups = {trace::RankSet{job.numbers}.text()};
  job.shape.push_back(std::move(pipeline));
}

bool may_have_pairs(const LinkedRank& rank) {
  std::set<trace::SiteId> sites;
  for (const Collective& each : rank.collectives) {
    if (each.kernel != no_gpu_event) sites.insert(rank.events.gpu[each.kernel].site);
    if (each.span != no_span) sites.insert(rank.events.spans[each.span].site);
  }
  return std::ranges::any_of(sites, [&](trace::SiteId site) {
    const std::string_view name = rank.catalog.name(site);
    return classify_collective(name).is_pair || pytorch::is_batch_of_pairs(name, name);
  });
}

std::shared_ptr<const PipelineStage> describe_stage(const LinkedRank& rank) {
  if (rank.periods.empty() || rank.gpu_unknown.overlap_ns(rank.paced) > 0 || !may_have_pairs(rank))
    return nullptr;
  const Transfers transfers{rank};
  const Times times = times_of(transfers);
  const auto all_passes = static_cast<double>(transfers.steady_passes());
  if (times.longest == nullptr || all_passes == 0) return nullptr;

  const auto steps = static_cast<double>(rank.periods.size());
  const auto mean = [&](std::int64_t ns) { return std::max(static_cast<double>(ns), 0.0) / steps; };
  const std::int64_t transfer_ns = times.pair_count * transfers.stage_transfer_ns();
  const std::int64_t waiting_ns = std::max<std::int64_t>(times.pairs.total_ns() - transfer_ns, 0);
  PipelineStage stage{
      .step_ns = mean(rank.paced.total_ns()),
      .work_ns = mean(rank.paced.total_ns() - times.pairs.total_ns() - times.others.total_ns() -
                      times.calling_ns - outside_passes_ns(transfers)),
      .waiting_ns = mean(waiting_ns),
      .idle_ns = mean(waiting_ns + times.others.total_ns()),
      .communication_ns = mean(rank.activity[Part::communication].overlap_ns(rank.paced)),
      .turnaround_ns = turnaround_ns(transfers),
      .passes = std::max<std::int64_t>(std::llround(all_passes / steps), 1),
      .location = transfers.location(*times.longest)};
  const std::optional<double> weights = share_of_weights(rank, stage.work_ns);
  stage.knows_shapes = weights.has_value();
  stage.pass_cost_ns = std::min(calls_cost_ns(rank) + weights.value_or(0) * stage.work_ns * steps,
                                stage.work_ns * steps) /
                       all_passes;
  stage.sends_on = std::ranges::any_of(transfers.all, [](const Transfer& each) {
    return each.load == Load::stage && each.when == When::forward;
  });
  stage.runs_one_at_a_time = std::ranges::all_of(transfers.passes, [&](const BackwardPass& pass) {
    return pass.forward_ns < pass.time.start_ns || !rank.steady.contains(pass.time.start_ns);
  });
  if (2 * mean(rank.activity[Part::compute].overlap_ns(rank.paced)) > stage.work_ns)
    stage.ranks_to_fill_cores = ranks_to_fill_cores(rank);
  read_schedule(transfers, *times.longest, stage);
  return std::make_shared<const PipelineStage>(std::move(stage));
}

}  // namespace stepscope::analyzer
