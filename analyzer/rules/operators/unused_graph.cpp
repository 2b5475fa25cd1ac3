// A forward pass that keeps its activations for a backward pass that never comes.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyzer/evidence/gpu_evidence.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/link/host/process.h"
#include "analyzer/rules/operators/unused_passes.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "base/statistics.h"
#include "dialects/pytorch/habits.h"
#include "dialects/pytorch/operands.h"
#include "trace/model/ending.h"
#include "trace/model/kinship.h"

namespace stepscope::analyzer {
namespace {

// Of the peak of memory that the graph holds, or of the step that it costs.
constexpr Threshold least_share{"unused-graph-share", 0.02};

constexpr std::int64_t least_bytes = 1 << 20;
// To make a node of the graph, save its tensors and free it again.
constexpr std::int64_t node_ns = 1'000;
// Without a graph, a tensor is gone once so many further operators have made theirs.
constexpr std::size_t operators_outlived = 2;

struct HeldMemory {
  std::int64_t most_bytes = 0;    // That the graphs hold at one time.
  std::int64_t saving_bytes = 0;  // By which the peak would fall.
  std::int64_t peak_bytes = 0;
  std::vector<Interval> releases;  // In which a graph's blocks go back to the system.
};

// For each memory event, how much more the graphs hold from then on.
std::map<MemoryIndex, std::int64_t> held_changes(const LinkedRank& rank,
                                                 std::span<const UnusedPass> passes,
                                                 trace::DeviceId device) {
  const auto& events = rank.events.memory;
  std::map<MemoryIndex, std::int64_t> changes;
  for (const UnusedPass& pass : passes) {
    std::vector<std::vector<MemoryIndex>> by_operator;
    SpanIndex latest = no_span;
    const auto first =
        std::ranges::lower_bound(events, pass.time.start_ns, {}, &trace::MemoryEvent::time_ns);
    for (auto at = static_cast<MemoryIndex>(first - events.begin());
         at < events.size() && events[at].time_ns <= pass.time.end_ns; ++at) {
      const BlockIndex block = rank.allocations.block_of_event[at];
      if (events[at].device != device || events[at].action != trace::MemoryAction::allocate ||
          block == no_block)
        continue;
      const SpanIndex op = outermost_operator(rank, rank.allocations.blocks[block].made_in);
      if (std::exchange(latest, op) != op || by_operator.empty()) by_operator.emplace_back();
      by_operator.back().push_back(at);
    }
    for (std::size_t op = 0; op + operators_outlived < by_operator.size(); ++op) {
      const MemoryIndex unneeded = by_operator[op + operators_outlived].front();
      for (const MemoryIndex made : by_operator[op]) {
        const MemoryIndex freed =
            rank.allocations.blocks[rank.allocations.block_of_event[made]].freed;
        if (freed <= unneeded) continue;
        changes[unneeded] += events[made].bytes;
        changes[freed] -= events[made].bytes;
      }
    }
  }
  return changes;
}

// From one free of a held block to the next, where nothing else happens between them.
std::vector<Interval> releases_of(const LinkedRank& rank,
                                  const std::map<MemoryIndex, std::int64_t>& changes) {
  std::vector<Interval> releases;
  for (const auto& [at, bytes] : changes) {
    if (bytes >= 0 || at == no_memory_event) continue;
    const auto next = changes.find(at + 1);
    if (next == changes.end() || next->second >= 0) continue;
    const Interval time{rank.events.memory[at].time_ns, rank.events.memory[at + 1].time_ns};
    if (rank.spans_in(time).empty()) releases.push_back(time);
  }
  return releases;
}

// On the device where the graphs hold most. Nothing for a trace without blocks of memory.
std::optional<HeldMemory> held_memory(const Subject& subject, std::span<const UnusedPass> passes) {
  const LinkedRank& rank = subject.rank;
  std::optional<HeldMemory> worst;
  for (const MemoryUse& use : subject.figures.memory) {
    const auto event =
        std::ranges::find_if(rank.events.memory, [&](const trace::MemoryEvent& each) {
          return each.time_ns >= passes.front().time.start_ns &&
                 each.time_ns <= passes.back().time.end_ns &&
                 rank.loop_threads[static_cast<std::size_t>(each.thread)] &&
                 rank.catalog.devices[each.device].label() == use.device;
        });
    if (event == rank.events.memory.end()) continue;
    const auto changes = held_changes(rank, passes, event->device);
    auto change = changes.begin();
    HeldMemory memory{.peak_bytes = use.peak.total_bytes, .releases = releases_of(rank, changes)};
    std::int64_t live = 0;
    std::int64_t held = 0;
    std::int64_t peak = 0;
    std::int64_t cured_peak = 0;
    for (MemoryIndex at = 0; at < rank.events.memory.size(); ++at) {
      if (change != changes.end() && change->first == at) held += (change++)->second;
      const trace::MemoryEvent& each = rank.events.memory[at];
      if (each.device != event->device) continue;
      live += trace::change_of(each);
      memory.most_bytes = std::max(memory.most_bytes, held);
      // A pass in warm-up would be cured too.
      if (each.time_ns < passes.front().time.start_ns) continue;
      peak = std::max(peak, live);
      cured_peak = std::max(cured_peak, live - held);
    }
    memory.saving_bytes = peak - cured_peak;
    if (!worst || memory.most_bytes > worst->most_bytes) worst = memory;
  }
  return worst;
}

// Most nodes keep their first input.
std::int64_t bytes_by_shapes(const LinkedRank& rank, const UnusedPass& pass) {
  constexpr double most = 1e15;
  double bytes = 0;
  for (const SpanIndex at : pass.nodes) {
    const trace::Span& span = rank.events.spans[at];
    if (rank.site(span).role == trace::Role::view) continue;
    const trace::Span& call = rank.events.spans[outermost_operator(rank, at)];
    const double more = pytorch::Operands{rank.catalog, rank.catalog[call.arguments]}[0].bytes();
    if (more > 0) bytes += more;
  }
  return static_cast<std::int64_t>(std::min(bytes, most));
}

// What each operator takes on memory that was in use a moment ago. A graph that is kept makes it
// write to new pages instead, which on a CPU can cost more than its arithmetic.
class WarmTimes {
 public:
  WarmTimes(const LinkedRank& rank, const ForwardPasses& passes) : catalog_{rank.catalog} {
    std::map<Key, std::vector<std::int64_t>> used_ns;
    std::map<Key, std::vector<std::int64_t>> unused_ns;
    const auto add = [&](std::span<const SpanIndex> nodes, auto& samples_ns) {
      for (const SpanIndex at : nodes)
        samples_ns[key_of(rank.events.spans[at])].push_back(rank.events.spans[at].duration_ns);
    };
    add(passes.used_nodes, used_ns);
    for (const UnusedPass& pass : passes.unused) add(pass.nodes, unused_ns);
    for (const auto& [key, ns] : unused_ns) {
      const auto used = used_ns.find(key);
      times_[key] = {
          .warm_ns = used != used_ns.end() ? lower_median(used->second) : quantile(ns, 0.1),
          .cold_ns = quantile(ns, 0.8)};
    }
  }

  std::int64_t excess_ns(const trace::Span& span) const {
    const auto [warm_ns, cold_ns] = times_.at(key_of(span));
    const std::int64_t ns = std::min(span.duration_ns, cold_ns);
    return 10 * ns > 11 * warm_ns ? ns - warm_ns : 0;
  }

 private:
  struct Times {
    std::int64_t warm_ns = 0;
    std::int64_t cold_ns = 0;  // What takes longer still was held up by something else.
  };

  using Key = std::pair<trace::TextId, trace::ArgumentsId>;
  Key key_of(const trace::Span& span) const { return {catalog_[span.site].name, span.arguments}; }

  const trace::Catalog& catalog_;
  std::map<Key, Times> times_;
};

// Returns the host's time that this saves.
std::int64_t drop_graphs(const LinkedRank& rank, const ForwardPasses& passes, Edit& edit) {
  std::optional<WarmTimes> warm;
  if (!rank.has_gpu_work()) warm.emplace(rank, passes);
  std::int64_t total_ns = 0;
  for (const UnusedPass& pass : passes.unused) {
    for (const SpanIndex at : pass.nodes) {
      const trace::Span& span = rank.events.spans[at];
      const std::int64_t saved_ns =
          std::max(std::min(node_ns, span.duration_ns / 2), warm ? warm->excess_ns(span) : 0);
      edit.scale_host(interval_of(span), 1 - share_of(saved_ns, span.duration_ns));
      if (rank.steady.contains(span.start_ns)) total_ns += saved_ns;
    }
  }
  return total_ns;
}

// The lines that call the model, which is where no_grad goes. An operator knows only its own line.
std::map<std::string, std::int64_t> calling_lines(const LinkedRank& rank,
                                                  std::span<const UnusedPass> passes) {
  const std::vector<Frame>& frames = rank.stacks.frames;
  std::map<StackIndex, std::int64_t> ns_by_frame;
  for (const UnusedPass& pass : passes) {
    for (const Sample& sample : rank.stacks.samples_in(pass.time)) {
      if (sample.thread != rank.events.spans[pass.nodes.front()].thread) continue;
      StackIndex caller = no_stack;
      for (StackIndex at = sample.stack; at != no_stack; at = frames[at].caller) {
        if (pytorch::calls_module(frames[at].file, frames[at].function)) caller = frames[at].users;
      }
      if (caller != no_stack) ns_by_frame[caller] += sample.weight_ns;
    }
  }
  std::map<std::string, std::int64_t> ns_by_line;
  for (const auto& [frame, ns] : ns_by_frame) ns_by_line[rank.stacks.place_of(frame)] += ns;
  if (!ns_by_line.empty()) return ns_by_line;
  for (const UnusedPass& pass : passes)
    ns_by_line[rank.location(pass.nodes.front())] += pass.time.duration_ns();
  return ns_by_line;
}

std::string advise(const LinkedRank& rank, const ForwardPasses& passes) {
  if (rank.events.facts.framework != trace::Framework::pytorch)
    return "Run that pass with gradients turned off.";
  if (!passes.trains) return "If the job only infers, run the model under torch.inference_mode().";
  return "Run that pass under torch.no_grad(): neither eval() nor detach() keeps it from building "
         "a graph.";
}

// A capture may stop anywhere, and so does a job that fails, as when it runs out of memory.
bool may_be_cut_off(const LinkedRank& rank) {
  const auto has_failed = [&](trace::SourceId id) {
    const trace::Source& source = rank.catalog.sources[id];
    return !trace::assists(source) && !trace::ended_well(source);
  };
  const trace::Tool tool = rank.events.facts.tool;
  return tool == trace::Tool::nsight ||
         (tool == trace::Tool::recorder && std::ranges::any_of(rank.events.sources, has_failed));
}

// An evaluation is where a needless graph is most often built.
bool evaluates_unseen(const LinkedRank& rank) {
  const auto any_evaluates = [&](bool has_detail) {
    return std::ranges::any_of(rank.steps, [&](const trace::Step& step) {
      return step.evaluation_ns > 0 && step.has_detail == has_detail;
    });
  };
  return any_evaluates(false) && !any_evaluates(true);
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const ForwardPasses passes = find_forward_passes(rank);
  if (passes.lacks_links)
    return NotChecked{
        "the trace does not link backward operators to forward ones; run the job under stepscope "
        "record"};
  if (passes.unused.empty() && evaluates_unseen(rank))
    return NotChecked{"no evaluation has detail; record for longer, or with --all-detail"};
  if (passes.unused.empty()) return Clean{};
  if (rank.events.facts.tool == trace::Tool::recorder && !loop_process(rank).watched.graphs)
    return NotChecked{
        "this recording does not tell whether a pass without a backward one built a graph"};

  if (!passes.trains && passes.unused.size() == 1 && may_be_cut_off(rank))
    return NotChecked{"the trace may end before the backward pass; record whole steps"};

  Edit edit;
  const std::int64_t host_ns = drop_graphs(rank, passes, edit);
  const std::optional<HeldMemory> memory = held_memory(subject, passes.unused);
  for (const Interval& time : memory ? memory->releases : std::vector<Interval>{})
    edit.scale_host(time, 0);
  const UnusedPass& largest =
      *std::ranges::max_element(passes.unused, {}, &UnusedPass::heavy_nodes);
  const std::int64_t held_bytes = memory ? memory->most_bytes : bytes_by_shapes(rank, largest);
  const double least = subject.thresholds[least_share];
  // A graph of unknown size counts only where the job is seen to train without it.
  const bool holds_much = !memory && held_bytes == 0
                              ? passes.trains
                              : held_bytes >= least_bytes &&
                                    (!memory || share_of(held_bytes, memory->peak_bytes) >= least);
  if (!holds_much && share_of(host_ns, rank.steady.total_ns()) < least) return Clean{};

  const auto ns_by_line = calling_lines(rank, passes.unused);
  Finding finding{
      .title = "A forward pass builds a graph that no backward pass uses",
      .summary =
          fmt::format("Up to {} at a time {} for gradients that are never computed, in {}",
                      format_count(std::ssize(largest.nodes), "operator"),
                      held_bytes > 0 ? "keep " + format_bytes(held_bytes) : "keep their inputs",
                      format_count(std::ssize(passes.unused), "run") + " of the model"),
      .location = costliest_of(ns_by_line),
      .fix = advise(rank, passes),
      .assumption = "Assumes that each tensor is freed once the next operators have used it.",
      .evidence = {{"passes", std::ssize(passes.unused)},
                   {"operators", std::ssize(largest.nodes)},
                   {"held_bytes", held_bytes}},
      .places = weigh_places(ns_by_line),
      .observed_ns = host_ns,
      .doubt = Doubt{.least = 0.5, .most = 1.5}};
  const std::int64_t saving_bytes = memory ? memory->saving_bytes : held_bytes;
  if (saving_bytes > 0) finding.saving_bytes = saving_bytes;
  return Diagnosis{std::move(finding), std::move(edit)};
}

}  // namespace

Rule unused_graph_rule() {
  return {.name = "unused-graph",
          .needs = {Need::detail, Need::operators},
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
