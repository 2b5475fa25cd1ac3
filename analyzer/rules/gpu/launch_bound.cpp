// Runs of short kernels that the GPU finishes faster than the host can launch them.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "analyzer/evidence/gpu_evidence.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/link/gpu/gpu_clock.h"
#include "analyzer/replay/profiler_cost.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "base/statistics.h"
#include "dialects/gpu/call_names.h"
#include "dialects/pytorch/stacks.h"

namespace stepscope::analyzer {
namespace {

// Of step time, that the GPU idles between launches.
constexpr Threshold least_share{"launch-bound-share", 0.1};

// After a longer pause the host was doing something else than launching.
constexpr std::int64_t longest_pause_ns = 500'000;
constexpr std::int64_t fewest_launches = 5;
// What a kernel costs the host as a node of a graph.
constexpr std::int64_t graph_node_ns = 2'000;

// Launches that follow each other closely.
struct Run {
  Interval time;
  std::int64_t launches = 0;
};

struct Tally {
  Places places;
  std::vector<Run> runs;
  std::int64_t idle_ns = 0;
  std::vector<std::int64_t> late_kernels_ns;  // The durations of those that the GPU waited for.
};

// The gaps between kernels that were queued in time are the GPU's own.
void add_if_late(const LinkedRank& rank, GpuIndex work, std::int64_t previous_launch_ns,
                 Tally& tally) {
  const trace::GpuEvent& event = rank.events.gpu[work];
  const trace::Span& call = rank.events.spans[rank.launches[work].call];
  const auto gaps = rank.activity[Part::launch].parts_in({event.start_ns - 1, event.start_ns});
  if (gaps.empty() || gaps.front().start_ns > call.end_ns()) return;
  const std::int64_t idle_ns =
      std::min(event.start_ns - gaps.front().start_ns, call.start_ns - previous_launch_ns);
  tally.idle_ns += idle_ns;
  tally.late_kernels_ns.push_back(event.duration_ns);
  tally.places.add(issuer_of(rank, work), idle_ns);
}

void add_run(const LinkedRank& rank, std::span<const GpuIndex> work, Tally& tally) {
  if (std::ssize(work) < fewest_launches) return;
  const auto issued_ns = [&](GpuIndex at) { return rank.launches[at].issued_ns; };
  tally.runs.push_back({{issued_ns(work.front()), issued_ns(work.back())}, std::ssize(work)});
  for (std::size_t at = 1; at < work.size(); ++at)
    add_if_late(rank, work[at], issued_ns(work[at - 1]), tally);
}

Tally count_runs(const LinkedRank& rank) {
  Tally tally{.places = Places{rank}};
  std::vector<GpuIndex> run;
  for (const Interval& time : rank.steady.parts()) {
    for (const GpuIndex at : rank.work_issued_in(time)) {
      const Launch& launch = rank.launches[at];
      if (launch.call == no_span || !rank.is_in_loop(rank.events.spans[launch.call])) continue;
      if (!run.empty()) {
        const Launch& previous = rank.launches[run.back()];
        if (previous.call == launch.call) continue;
        const Interval pause{previous.issued_ns, launch.issued_ns};
        if (pause.duration_ns() > longest_pause_ns ||
            !rank.activity[Part::loader].parts_in(pause).empty()) {
          add_run(rank, std::exchange(run, {}), tally);
        }
      }
      run.push_back(at);
    }
  }
  add_run(rank, run, tally);
  return tally;
}

Edit as_graphs(std::span<const Run> runs) {
  Edit edit;
  for (const Run& run : runs) {
    edit.scale_host(run.time,
                    std::min(share_of(run.launches * graph_node_ns, run.time.duration_ns()), 1.0));
  }
  return edit;
}

// A graph holds one set of shapes, and a few graphs can serve a few sets.
bool has_changing_shapes(const LinkedRank& rank) {
  std::set<std::set<trace::TextId>> kinds;
  for (const Interval& period : rank.periods) {
    std::set<trace::TextId> shapes;
    for (const GpuIndex at : rank.work_issued_in(period)) {
      if (const SpanIndex op = rank.launches[at].op; op != no_span)
        shapes.insert(rank.catalog[rank.events.spans[op].arguments].shapes);
    }
    kinds.insert(std::move(shapes));
  }
  constexpr std::size_t most_graphs = 16;
  return kinds.size() > most_graphs || (kinds.size() > 2 && 2 * kinds.size() > rank.periods.size());
}

std::string advise(const LinkedRank& rank) {
  if (has_changing_shapes(rank)) {
    return "The shapes change from step to step, so no CUDA graph can serve yet. Make them fixed "
           "first: "
           "pad to a few sizes, or give a growing cache its full size at once.";
  }
  bool has_graphs = false;
  bool is_compiled = rank.events.facts.runs_compiled_code || !rank.events.compiles.empty();
  for (const trace::Span& span : rank.events.spans) {
    const trace::Site& site = rank.site(span);
    has_graphs |= site.role == trace::Role::launch && is_graph_launch(rank.name(span));
    is_compiled |= trace::is_operation(site.kind) && pytorch::is_compiled_region(rank.name(span));
  }
  if (has_graphs) return "These launches are outside the job's CUDA graphs. Capture that code too.";
  constexpr Wording for_compiled{
      .pytorch =
          R"(The code is compiled, but each kernel is launched by itself. Add mode="reduce-overhead", )"
          "which replays them as CUDA graphs.",
      .engine = "Add `.cuda_graph = true` to the options of `compile`.",
      .neutral = "Launch the compiled kernels as a CUDA graph."};
  constexpr Wording for_eager{
      .pytorch =
          R"(Replay the kernels as CUDA graphs: torch.compile(model, mode="reduce-overhead").)",
      .engine = "Replay the kernels as CUDA graphs: `compile(model, {.cuda_graph = true})`.",
      .neutral = "Launch the kernels as a CUDA graph."};
  return (is_compiled ? for_compiled : for_eager).for_trace(rank);
}

// Tracing Python costs more than a trace can prove, and the rest may be much of the idle time.
std::optional<Doubt> doubt_about(const LinkedRank& rank, const Tally& tally) {
  double tracing_ns = 0;
  for (const Run& run : tally.runs) {
    for (const SpanIndex at : rank.spans_in(run.time))
      tracing_ns +=
          rank.site(rank.events.spans[at]).kind == trace::Kind::frame ? traced_frame_ns : 0;
  }
  const double part = tracing_ns / static_cast<double>(tally.idle_ns);
  return part < 0.1 ? std::nullopt : std::optional{Doubt{.least = std::max(1 - part, 0.0)}};
}

Finding describe(const Tally& tally, const LinkedRank& rank, double share) {
  const std::int64_t median_ns = lower_median(tally.late_kernels_ns);
  const std::int64_t late = std::ssize(tally.late_kernels_ns);
  std::int64_t host_ns = 0;
  std::int64_t launches = 0;
  for (const Run& run : tally.runs) {
    host_ns += run.time.duration_ns();
    launches += run.launches;
  }
  return {
      .title = "The GPU waits for the launches of short kernels",
      .summary = fmt::format("The host takes {} to launch {}. The GPU idles {} of the time for "
                             "kernels that typically run for {}",
                             per_step(rank, host_ns, format_duration),
                             format_count(launches / std::ssize(rank.periods), "kernel"),
                             format_share(share), format_duration(median_ns)),
      .location = tally.places.costliest(),
      .fix = advise(rank),
      .assumption = fmt::format("Assumes that each run of launches becomes a graph at {} a kernel.",
                                format_duration(graph_node_ns)),
      .evidence = {{"late_launches", late},
                   {"launching_ns", host_ns},
                   {"median_kernel_ns", median_ns},
                   {"share_of_time", share}},
      .observed_ns = tally.idle_ns,
      .doubt = doubt_about(rank, tally),
  };
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  if (find_early_work(rank).is_common) return NotChecked{early_work_remedy};
  const Tally tally = count_runs(rank);
  const double share = share_of(tally.idle_ns, rank.steady.total_ns());
  if (tally.idle_ns == 0 || share < subject.thresholds[least_share]) return Clean{};
  return Diagnosis{describe(tally, rank, share), as_graphs(tally.runs)}.at(
      tally.places.weighed(share, subject.thresholds[least_share]));
}

}  // namespace

Rule launch_bound_rule() {
  return {.name = "launch-bound",
          .needs = {Need::detail, Need::launches, Need::gpu_idle_time},
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
