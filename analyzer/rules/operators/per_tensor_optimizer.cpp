// An optimizer that runs a few operators for each tensor, where one call could update them all.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/replay/profiler_cost.h"
#include "analyzer/rules/operators/optimizer_loops.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/pytorch/habits.h"
#include "dialects/pytorch/optimizers.h"

namespace stepscope::analyzer {
namespace {

using pytorch::Algorithm;
using pytorch::algorithm_of;

// That one update goes through.
constexpr Threshold least_tensors{"optimizer-loop-tensors", 8, true};
// Of step time: what a loop over fewer takes, or what fusing a foreach form saves.
constexpr Threshold least_share{"optimizer-loop-share", 0.05};
// Of step time, that the fix saves.
constexpr double least_saving = 0.01;

// The shortest kernel or operator is taken to be all overhead, unless it is too long for that.
std::int64_t overhead_of(const auto& events, const auto& indices) {
  std::int64_t shortest_ns = 5'000;
  for (const auto at : indices) shortest_ns = std::min(shortest_ns, events[at].duration_ns);
  return shortest_ns;
}

// The tensors that a fused update writes: the parameter and its state. Plain SGD has no state.
double tensors_updated(const OptimizerLoop& loop, const Algorithm& algorithm) {
  return 1 + (loop.operators_per_tensor() > 2 ? algorithm.states : 0);
}

// The operators that work in place show how fast this CPU passes over these tensors. The others
// also fill new memory, which may cost more than all the rest, and which a fused update never does.
// These return the time that is saved.
double fuse_on_cpu(const LinkedRank& rank, const OptimizerLoop& loop, const Algorithm& algorithm,
                   const ProfilerCost& profiler, Edit& edit) {
  // An operator reads two tensors. In a plain loop, the one before has often left one in the cache.
  const double passes_of_an_operator = loop.is_foreach ? 2 : 1.4;
  const std::int64_t each_ns = overhead_of(rank.events.spans, loop.updates);
  struct Sum {
    double calls = 0;
    double ns = 0;
  } in_place, all;
  for (const SpanIndex at : loop.updates) {
    const trace::Span& span = rank.events.spans[at];
    const double ns = std::max(
        static_cast<double>(span.duration_ns - each_ns) - profiler.in(interval_of(span)), 0.0);
    all = {all.calls + 1, all.ns + ns};
    if (pytorch::works_in_place(rank.name(span))) in_place = {in_place.calls + 1, in_place.ns + ns};
  }
  const Sum& known = in_place.calls > 0 ? in_place : all;
  const auto tensors = static_cast<double>(loop.tensors);
  const double pass_ns = known.ns / (known.calls / tensors) / passes_of_an_operator;
  const double fused_ns = std::min((1 + tensors_updated(loop, algorithm)) * pass_ns, known.ns) +
                          tensors * static_cast<double>(each_ns);
  const double now_ns = static_cast<double>(loop.time.duration_ns()) - profiler.in(loop.time);
  if (fused_ns >= now_ns) return 0;
  edit.scale_host(loop.time, fused_ns / now_ns);
  return now_ns - fused_ns;
}

// An operator reads one tensor or two, and writes one. The fused form reads the gradient, and reads
// and writes the rest.
double fuse_on_gpu(const LinkedRank& rank, const OptimizerLoop& loop, const Algorithm& algorithm,
                   Edit& edit) {
  constexpr double passes_of_an_operator = 2.5;
  const double operators = loop.operators_per_tensor();
  const double fused_passes = 1 + 2 * tensors_updated(loop, algorithm);
  const double traffic = algorithm.fuses_on_gpu
                             ? std::min(fused_passes / (operators * passes_of_an_operator), 1.0)
                             : 1;
  // The host makes one call, or one for each foreach operator, and puts each tensor into a list.
  constexpr double listing_ns = 3'000;
  const auto updates = static_cast<double>(loop.updates.size());
  const double call_ns = static_cast<double>(loop.time.duration_ns()) / updates;
  const double calls = (algorithm.fuses_on_gpu ? 1 : operators) +
                       static_cast<double>(loop.tensors) * std::min(listing_ns / call_ns, 0.5);
  const double overhead = std::min(calls / updates, 1.0);
  edit.scale_host(loop.time, overhead);
  // A loop that the GPU's queue hides may pay together with another fix. The few calls of a foreach
  // form count only where they hold the GPU up.
  const std::int64_t hidden_ns =
      loop.is_foreach ? rank.activity[Part::compute].overlap_ns(loop.time) : 0;
  double saved_ns = (1 - overhead) * static_cast<double>(loop.time.duration_ns() - hidden_ns);
  const std::span<const GpuIndex> work = rank.work_issued_in(loop.time);
  const std::int64_t each_ns = overhead_of(rank.events.gpu, work);
  for (const GpuIndex at : work) {
    const std::int64_t ns = rank.events.gpu[at].duration_ns;
    const double keeps = traffic + (overhead - traffic) * share_of(each_ns, ns);
    edit.scale_gpu(at, keeps);
    saved_ns += (1 - keeps) * static_cast<double>(ns);
  }
  return saved_ns;
}

// The loops of one algorithm.
struct Tally {
  std::int64_t host_ns = 0;
  OptimizerLoop longest;
};

std::string advise(const LinkedRank& rank, const Algorithm& algorithm, const OptimizerLoop& loop) {
  const trace::Framework framework = rank.events.facts.framework;
  if (framework == trace::Framework::engine)
    return fmt::format("Give {} the option .fused = true.", algorithm.name);
  if (framework != trace::Framework::pytorch)
    return "Use the optimizer's fused or multi-tensor form.";
  const bool has_trainer = std::ranges::any_of(rank.stacks.frames, [](const Frame& frame) {
    return pytorch::is_transformers_trainer_file(frame.file);
  });
  if (has_trainer && pytorch::trainer_can_fuse(algorithm.name))
    return R"(Use the fused form: TrainingArguments(optim="adamw_torch_fused").)";
  return fmt::format("Pass {}=True to torch.optim.{}{}.",
                     algorithm.fuses(loop.is_on_gpu) ? "fused" : "foreach", algorithm.name,
                     loop.is_foreach && !loop.is_on_gpu ? ", in place of foreach=True" : "");
}

std::string summarize(const LinkedRank& rank, const Algorithm& algorithm, const Tally& tally) {
  const OptimizerLoop& loop = tally.longest;
  if (loop.goes_by_lists()) {
    return fmt::format("{} runs {:.0f} foreach operators, each of which passes over all tensors",
                       algorithm.name, loop.operators_per_tensor());
  }
  return fmt::format("{} runs {} for {}, which takes the host {}{}", algorithm.name,
                     format_count(std::ssize(loop.updates), "operator"),
                     format_count(loop.tensors, "tensor"),
                     per_step(rank, tally.host_ns, format_duration),
                     loop.is_foreach ? ". On a CPU, foreach still loops over them" : "");
}

Finding describe(const LinkedRank& rank, const Algorithm& algorithm, const Tally& tally) {
  const OptimizerLoop& loop = tally.longest;
  Finding finding{
      .title = loop.goes_by_lists() ? "The optimizer passes over its tensors many times"
                                    : "The optimizer updates one tensor at a time",
      .summary = summarize(rank, algorithm, tally),
      .location = rank.location(loop.step),
      .fix = advise(rank, algorithm, loop),
      .assumption = algorithm.fuses(loop.is_on_gpu)
                        ? "Assumes that one call passes over each tensor once, with no temporaries."
                        : "Assumes the same work on the GPU, in a few calls.",
      .evidence = {{"optimizer", std::string{algorithm.name}},
                   {"operators", std::ssize(loop.updates)}},
  };
  // Temporaries also change which pages the C library gives back, and so what the next pass pays.
  if (!loop.is_on_gpu && rank.events.facts.framework == trace::Framework::pytorch)
    finding.doubt = Doubt{.least = 0.7, .most = 1.4};
  if (!loop.goes_by_lists())
    finding.evidence.emplace(finding.evidence.begin() + 1, "tensors", loop.tensors);
  return finding;
}

bool has_faster_form(const OptimizerLoop& loop, const Algorithm& algorithm) {
  if (loop.goes_by_lists()) return algorithm.fuses_on_gpu && loop.operators_per_tensor() > 2;
  return loop.is_on_gpu || algorithm.fuses_on_cpu;
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const std::vector<OptimizerLoop> loops = find_optimizer_loops(rank, Operators{rank});
  const ProfilerCost profiler =
      std::ranges::all_of(loops, &OptimizerLoop::is_on_gpu) ? ProfilerCost{} : ProfilerCost{rank};
  std::map<const Algorithm*, Tally> tallies;
  std::int64_t observed_ns = 0;
  std::int64_t most_tensors = 0;
  double saved_ns = 0;
  Edit edit;
  Places places{rank};
  for (const OptimizerLoop& loop : loops) {
    const Algorithm* algorithm = algorithm_of(rank.name(rank.events.spans[loop.step]));
    if (algorithm == nullptr || !has_faster_form(loop, *algorithm)) continue;

    saved_ns += loop.is_on_gpu ? fuse_on_gpu(rank, loop, *algorithm, edit)
                               : fuse_on_cpu(rank, loop, *algorithm, profiler, edit);
    observed_ns += loop.time.duration_ns();
    places.add(loop.step, loop.time.duration_ns());
    most_tensors = std::max(most_tensors, loop.tensors);
    Tally& tally = tallies[algorithm];
    tally.host_ns += loop.time.duration_ns();
    if (loop.tensors > tally.longest.tensors) tally.longest = loop;
  }
  const double saving = share_of(std::llround(saved_ns), rank.steady.total_ns());
  if (tallies.empty() || saving < least_saving) return Clean{};
  const auto& [algorithm, tally] = *std::ranges::max_element(
      tallies, {}, [](const auto& entry) { return entry.second.host_ns; });
  const bool is_foreach = tally.longest.is_foreach;
  const bool has_many =
      !is_foreach && static_cast<double>(most_tensors) >= subject.thresholds[least_tensors];
  const double least = has_many ? 0 : subject.thresholds[least_share];
  const double share = is_foreach ? saving : share_of(observed_ns, rank.steady.total_ns());
  if (share < least) return Clean{};
  Finding finding = describe(rank, *algorithm, tally);
  finding.places = places.weighed(share, least);
  finding.observed_ns = observed_ns;
  return Diagnosis{std::move(finding), std::move(edit)};
}

}  // namespace

Rule per_tensor_optimizer_rule() {
  return {.name = "per-tensor-optimizer",
          .needs = {Need::detail, Need::operators},
          .thresholds = {least_tensors, least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
