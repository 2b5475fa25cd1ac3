#include "analyzer/evidence/needs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "analyzer/evidence/wording.h"
#include "analyzer/link/gpu/gpu_presence.h"
#include "analyzer/link/host/loop_samples.h"
#include "analyzer/link/host/process.h"
#include "analyzer/metrics/compiles.h"
#include "analyzer/metrics/host/machine.h"
#include "analyzer/units.h"
#include "dialects/gpu/models.h"

namespace stepscope::analyzer {
namespace {

using trace::HealthCause;
using trace::Kind;
using trace::SourceFacts;
using trace::Tool;
using Extent = Lack::Extent;

// A tracer that stops loses the end of a step or so, which moves no verdict.
constexpr double many_steps = 0.25;

Lack first_of(Lack first, Lack second) {
  return first.extent != Extent::none ? std::move(first) : std::move(second);
}

// Launches without a record, records that were dropped, or times that the tracer could not work.
std::int64_t lost_gpu_records(const Health& health) {
  std::int64_t count = 0;
  for (const trace::HealthIssue& issue : health.issues) {
    const bool is_loss = issue.code() == trace::HealthCode::missing_gpu_records ||
                         issue.cause == HealthCause::gpu_buffers_full;
    count += is_loss ? issue.count : 0;
  }
  return count;
}

// A trace that is cut off or has dropped events is judged as far as it goes, and its health warns
// of that. These losses are of a whole sort of events, in which a fault may lie.
Health unread_parts(Health health) {
  std::erase_if(health.issues, [](const trace::HealthIssue& issue) {
    return issue.cause != HealthCause::compiles_thinned;
  });
  return {.issues = std::move(health.issues)};
}

std::string ask_for_gpu_records(const LinkedRank& rank, std::string_view what) {
  constexpr Wording remedy{
      .pytorch = "record with ProfilerActivity.CPU and ProfilerActivity.CUDA",
      .engine = "`stepscope doctor` says why the GPU was not traced",
      .neutral = "record the GPU's work and the calls that launch it",
      .nsight = "record with nsys profile --trace=cuda,nvtx",
      .recorded_pytorch = "`stepscope doctor` says why the GPU was not traced"};
  const bool had_both_on = rank.events.facts.tool == Tool::profiler &&
                           has_spans_of(rank, Kind::op) &&
                           (rank.has_gpu_work() || has_spans_of(rank, Kind::runtime));
  if (had_both_on) return fmt::format("the trace has no {}, although the GPU was profiled", what);
  return fmt::format("the trace has no {}; {}", what, remedy.for_trace(rank));
}

Lack lack_of_gpu_work(const LinkedRank& rank, bool uses_gpu, std::int64_t lost,
                      const SourceFacts& facts) {
  const Extent extent = rank.has_gpu_work() ? Extent::part : Extent::all;
  if (!facts.unseen.devices.empty()) {
    return {extent, fmt::format("stepscope cannot read the work of {}",
                                fmt::join(facts.unseen.devices, ", "))};
  }
  constexpr std::string_view again = "the GPU's tracer lost them or was stopped, so record again";
  if (!rank.has_gpu_work()) {
    if (!uses_gpu && !may_use_gpu(rank)) return {Extent::nothing_to_see};
    return {extent, lost > 0 ? fmt::format("the trace has no kernels; {}", again)
                             : ask_for_gpu_records(rank, "kernels")};
  }
  const auto count = [&](StepDetail detail) {
    return std::ranges::count(rank.step_facts, detail, &StepFacts::detail);
  };
  const std::int64_t bare = count(StepDetail::no_gpu_records);
  const std::int64_t detailed = bare + count(StepDetail::whole);
  if (share_of(bare, detailed) > many_steps) {
    return {extent, fmt::format("{} of {} lack their kernels; {}", format_count(bare),
                                format_count(detailed, "step"), again)};
  }
  if (rank.gpu_unknown.overlap_ns(rank.paced) > 0)
    return {extent, fmt::format("the trace has no kernels; {}", again)};
  std::int64_t recorded = std::ssize(rank.events.gpu);
  for (const trace::SourceId id : rank.events.sources)
    recorded += rank.catalog.sources[id].unread.kernels;
  if (lost <= recorded) return {};
  return {extent, fmt::format("most kernels have no record; {}", again)};
}

Lack lack_of_launches(const LinkedRank& rank) {
  const auto has_call = [](const Launch& each) { return each.call != no_span; };
  if (!rank.has_gpu_work() || std::ranges::any_of(rank.launches, has_call)) return {};
  return {Extent::all, ask_for_gpu_records(rank, "launches")};
}

Lack kernels_hidden_in_graphs(const LinkedRank& rank, const SourceFacts& facts) {
  double hidden_less_shown_ns = 0;
  for (const trace::GpuEvent& event : rank.events.gpu) {
    const Kind kind = rank.site(event).kind;
    if (kind == Kind::graph) hidden_less_shown_ns += static_cast<double>(event.duration_ns);
    if (kind == Kind::kernel) hidden_less_shown_ns -= static_cast<double>(event.duration_ns);
  }
  if (hidden_less_shown_ns <= 0) return {};
  return {Extent::part,
          fmt::format("most GPU work is in graphs whose kernels the trace does not show; record {}",
                      facts.tool == Tool::nsight ? "with nsys profile --cuda-graph-trace=node"
                                                 : "without graphs")};
}

Lack lack_of_operators(const LinkedRank& rank, const SourceFacts& facts) {
  const bool has_any = std::ranges::any_of(
      rank.events.spans, [&](const trace::Span& span) { return rank.site(span).kind == Kind::op; });
  if (has_any && !facts.unseen.operators) return {};
  constexpr std::string_view otherwise = "record a framework that reports them";
  constexpr Wording remedy{.pytorch = "record with ProfilerActivity.CPU",
                           .engine = otherwise,
                           .neutral = otherwise,
                           .nsight = "in PyTorch, record under torch.autograd.profiler.emit_nvtx()",
                           .recorded_pytorch = "its health says why"};
  return {Extent::part, "the trace has no operators; " + remedy.for_trace(rank)};
}

std::string how_to_record_memory(const SourceFacts& facts) {
  const bool is_pytorch = facts.framework == trace::Framework::pytorch;
  if (facts.tool == Tool::nsight) return "record with nsys profile --cuda-memory-usage=true";
  if (facts.framework == trace::Framework::jax) return "stepscope does not read those of JAX";
  if (!is_pytorch) return "have the allocator report to the probe";
  if (facts.tool == Tool::recorder) return "its health says why";
  if (!facts.requested.memory) return "record with profile_memory=True";
  return "the profiler was asked for them, so the allocator reported none; give a memory snapshot";
}

Lack lack_of_memory(const RankReport& figures, bool uses_gpu, const SourceFacts& facts) {
  // The machine may still show that the process grows.
  if (figures.memory.empty()) {
    return {figures.host.machine.empty() ? Extent::all : Extent::part,
            "the trace has no memory events; " + how_to_record_memory(facts)};
  }
  const bool has_only_hosts = std::ranges::all_of(
      figures.memory, [](const MemoryUse& use) { return is_host_label(use.device); });
  if (!uses_gpu || (!has_only_hosts && !facts.unseen.device_memory)) return {};
  SourceFacts asked = facts;
  asked.requested.memory = true;  // Or the host's would be missing too.
  return {Extent::part, "the trace lacks the GPU's memory events; " + how_to_record_memory(asked)};
}

Lack lack_of_counter(const LinkedRank& rank, const Health& health, MachineCounter counter,
                     HealthCause refusal, std::string_view what) {
  const auto is_wanted = [&](const trace::CounterSample& sample) {
    return sample.unit != trace::TextId{} && rank.catalog[sample.name] == facts_of(counter).name;
  };
  if (std::ranges::any_of(rank.events.counters, is_wanted)) return {};
  const auto issue = std::ranges::find(health.issues, refusal, &trace::HealthIssue::cause);
  if (issue != health.issues.end()) return {Extent::all, issue->message};
  return {Extent::all,
          fmt::format("the trace does not show {}; record with `stepscope record`{}", what,
                      rank.events.facts.tool == Tool::recorder ? " for longer" : "")};
}

// For a rank whose sources would not show the fact in question.
Lack lack_of_compiles(const LinkedRank& rank, const SourceFacts& facts, bool shows_operators) {
  const bool is_hooked = facts.tool == Tool::recorder && facts.compiles;
  const bool compiles = facts.runs_compiled_code || !rank.events.compiles.empty();
  if (!compiles && (is_hooked ? facts.compiles->recompiles : shows_operators)) return {};
  if (facts.framework != trace::Framework::pytorch) {
    return {Extent::part,
            "the trace has no compile events; report them with stepscope_report_compile"};
  }
  return {Extent::part,
          "the input does not tell all that torch.compile did; run with TORCH_TRACE=FOLDER on "
          "PyTorch 2.6 or later, or with TORCH_LOGS=recompiles,graph_breaks"};
}

Lack lack_of_stacks(const LinkedRank& rank, const Health& health, bool needs_states) {
  const SourceFacts& facts = rank.events.facts;
  if (script_thread(rank) && (rank.stacks.is_sampled || !needs_states)) return {};
  const auto refusal = std::ranges::find(health.issues, HealthCause::stacks_not_recorded,
                                         &trace::HealthIssue::cause);
  if (refusal != health.issues.end()) return {Extent::all, refusal->message};
  if (facts.framework == trace::Framework::engine && rank.stacks.empty())
    return {Extent::nothing_to_see};
  if (facts.tool == Tool::recorder)
    return {Extent::all,
            "the trace has no Python stacks of the loop; record with a --sample-rate above 0"};
  return {Extent::all,
          "the trace has no samples of Python stacks; run the job under stepscope record"};
}

// `shown` is what the trace has of that kind.
Lack lack_of_pauses(const LinkedRank& rank, bool is_watched, const Pauses& shown,
                    std::string_view what) {
  if (is_watched || !shown.each.empty()) return {};
  if (rank.events.facts.tool != Tool::recorder)
    return {Extent::part,
            fmt::format("the trace may not show {}; run the job under stepscope record", what)};
  if (rank.events.facts.framework == trace::Framework::pytorch)
    return {Extent::part, fmt::format("this recording did not watch for {}; record again", what)};
  return {Extent::part, fmt::format("the trace shows no {}; give its scope that role", what)};
}

// The few steps with detail stand for all others only if they are like them. Pauses and compiles
// have rules that need no detail, and one stall or two are for `slow-step`.
Lack lack_of_detail(const LinkedRank& rank) {
  constexpr double unlike_ratio = 1.5;
  constexpr std::size_t stalls = 2;
  if (rank.periods.empty()) return {Extent::all, ask_for_detail};
  std::vector<std::int64_t> others_ns;
  for (std::size_t at = rank.warmup_steps; at < rank.steps.size(); ++at) {
    const trace::Step& step = rank.steps[at];
    if (step.has_stored_detail()) continue;
    std::int64_t ns = rank.step_facts[at].cost_ns();
    for (const std::int64_t known_ns :
         {step.loader_wait_ns, step.compile_ns, step.garbage_collection_ns, step.checkpoint_ns,
          step.evaluation_ns})
      ns -= std::max<std::int64_t>(known_ns, 0);
    others_ns.push_back(std::max<std::int64_t>(ns, 0));
  }
  if (others_ns.size() <= std::max(rank.periods.size(), stalls)) return {};
  const auto end = others_ns.end() - stalls;
  std::ranges::nth_element(others_ns, end);
  const double mean_ns = share_of(std::reduce(others_ns.begin(), end), end - others_ns.begin());
  if (mean_ns <= unlike_ratio * share_of(rank.paced.total_ns(), std::ssize(rank.periods)))
    return {};
  return {Extent::part,
          "the steps without detail take far longer than those with; ask for more with stepscope "
          "capture"};
}

void find_lacks_of_hooks(const LinkedRank& rank, const auto& lack) {
  const trace::ProcessFacts::Watched watched = loop_process(rank).watched;
  const bool is_native = rank.events.facts.framework == trace::Framework::engine;
  const bool has_frames = !rank.stacks.empty() && !rank.stacks.is_sampled;
  lack(Need::collections) = lack_of_pauses(rank, watched.collections || is_native,
                                           rank.pauses.collections, "garbage collections");
  lack(Need::checkpoints) = lack_of_pauses(rank, watched.checkpoints || is_native || has_frames,
                                           rank.pauses.checkpoints, "checkpoints");
  lack(Need::evaluations) =
      lack_of_pauses(rank, watched.evaluations || is_native, rank.pauses.evaluations, "evaluation");
  lack(Need::settings) = lack_of_pauses(rank, watched.settings || is_native, {}, "the settings");
}

}  // namespace

MissingEvidence::MissingEvidence(const LinkedRank& rank, const RankReport& figures) {
  const auto lack = [this](Need need) -> Lack& {
    return lacks_.at(static_cast<std::size_t>(need));
  };
  const SourceFacts& facts = rank.events.facts;
  const Health health = trace::health_of(rank.catalog, rank.events, {});
  const std::int64_t lost = lost_gpu_records(health);
  // Stronger than may_use_gpu: a profile lists the machine's GPUs even if the job used none.
  const bool uses_gpu =
      rank.has_gpu_work() || !facts.unseen.devices.empty() || lost > 0 || figures.lacks_gpu_records;

  lack(Need::detail) = lack_of_detail(rank);
  lack(Need::operators) = lack_of_operators(rank, facts);
  if (facts.unseen.loader)
    lack(Need::batches) = {Extent::part, "the data loader was not recorded; its health says why"};
  lack(Need::memory) = lack_of_memory(figures, uses_gpu, facts);

  lack(Need::stacks) = lack_of_stacks(rank, health, false);
  lack(Need::thread_states) = lack_of_stacks(rank, health, true);

  find_lacks_of_hooks(rank, lack);

  const Lack work = lack_of_gpu_work(rank, uses_gpu, lost, facts);
  const bool misses_work = work.extent == Extent::part || work.extent == Extent::all;
  lack(Need::gpu_work) = work;
  lack(Need::kernels) = first_of(work, kernels_hidden_in_graphs(rank, facts));
  lack(Need::launches) = first_of(lack_of_launches(rank), work);
  // Steps without the GPU's records are not among the steady ones, unless there are no others.
  const bool judges_whole_steps = !rank.gpu_unknown.parts().empty() && !figures.lacks_gpu_records &&
                                  facts.unseen.devices.empty();
  if (misses_work && uses_gpu)
    lack(Need::gpu_idle_time) = {judges_whole_steps ? Extent::part : Extent::all, work.remedy};
  if (misses_work && rank.collectives.empty() && may_communicate(rank))
    lack(Need::collectives) = {Extent::part, work.remedy};

  lack(Need::machine) = lack_of_counter(rank, health, MachineCounter::run_queue_delay,
                                        HealthCause::machine_not_recorded, "waits for a core");
  lack(Need::gpu_health) =
      work.extent == Extent::nothing_to_see
          ? work
          : lack_of_counter(rank, health, MachineCounter::gpu_clock,
                            HealthCause::gpu_health_not_recorded, "the GPU's clocks");

  // The hooks of a recording know what they missed, whatever its other events suggest.
  const trace::CompileFacts shown =
      facts.tool == Tool::recorder && facts.compiles ? *facts.compiles : compile_facts(rank);
  const Lack compiles = lack_of_compiles(rank, facts, lack(Need::operators).extent == Extent::none);
  if (!shown.recompiles) lack(Need::recompiles) = compiles;
  if (!shown.limits) lack(Need::recompile_limits) = compiles;
  if (!shown.breaks) lack(Need::graph_breaks) = compiles;

  const Health unread = unread_parts(health);
  for (std::size_t at = 0; at < lacks_.size(); ++at) {
    const auto gap = unread.gap_in(evidence_for(static_cast<Need>(at)));
    if (!gap) continue;
    // Where there seemed to be nothing to see, it may all be in that part.
    if (lacks_.at(at).extent == Extent::nothing_to_see) lacks_.at(at) = {Extent::all, gap->why};
    if (lacks_.at(at).extent == Extent::none) lacks_.at(at) = {Extent::part, gap->why};
  }
}

trace::EvidenceSet evidence_for(Need need) {
  using enum trace::EvidenceKind;
  switch (need) {
    case Need::detail:
    case Need::operators:
    case Need::batches: return operators;
    case Need::gpu_work:
    case Need::kernels:
    case Need::gpu_idle_time: return kernels;
    case Need::launches:
    case Need::collectives: return {operators, kernels};
    case Need::memory: return memory;
    case Need::recompiles:
    case Need::recompile_limits:
    case Need::graph_breaks: return compiles;
    case Need::stacks:
    case Need::thread_states: return stacks;
    case Need::collections:
    case Need::checkpoints:
    case Need::evaluations:
    case Need::settings: return steps;
    case Need::machine:
    case Need::gpu_health: return machine;
  }
  return trace::EvidenceSet::all();
}

bool may_communicate(const LinkedRank& rank) {
  return !rank.collectives.empty() ||
         std::ranges::any_of(rank.events.sources, [&](trace::SourceId id) {
           const trace::Source& source = rank.catalog.sources[id];
           return source.world_size > 1 || !source.facts.unseen.devices.empty();
         });
}

}  // namespace stepscope::analyzer
