// What the analyzer found, as plain data. docs/report.md defines each figure.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "analyzer/link/steps/step_table.h"
#include "analyzer/metrics/host/host_figures.h"
#include "analyzer/metrics/memory/memory.h"
#include "analyzer/metrics/processes.h"
#include "analyzer/metrics/roofline.h"
#include "analyzer/metrics/steps/step_comparison.h"
#include "analyzer/metrics/steps/step_counters.h"
#include "analyzer/metrics/steps/step_parts.h"
#include "analyzer/metrics/steps/typical_step.h"
#include "analyzer/metrics/stream_queues.h"
#include "analyzer/metrics/time_by_owner.h"
#include "analyzer/ranks/communication.h"
#include "base/intervals.h"
#include "trace/model/catalog.h"

namespace stepscope::analyzer {

using trace::Health;

struct Crash;  // analyzer/ending/crash.h
struct Hang;   // analyzer/hang/hang.h

struct Totals {
  std::int64_t kernels = 0;
  std::int64_t memcpys = 0;
  std::int64_t memsets = 0;
  std::int64_t kernel_ns = 0;
  std::int64_t recompiles = 0;
};

// Of the costs of the steps after warm-up.
struct StepTimes {
  std::int64_t median_ns = 0;
  std::int64_t p95_ns = 0;
  std::int64_t total_ns = 0;
};

struct NamedTotal {
  std::string name;
  std::int64_t count = 0;
  std::int64_t total_ns = 0;
  std::int64_t self_ns = 0;
};

struct DeviceUse {
  std::int64_t id = 0;
  std::string name;
  std::int64_t span_ns = 0;
  std::int64_t uncaptured_ns = 0;  // The part of the span that lies between capture windows.
  std::int64_t busy_ns = 0;
  std::int64_t communication_ns = 0;
  std::int64_t exposed_communication_ns = 0;
};

struct RecompileReason {
  trace::GuardKind kind = trace::GuardKind::other;
  std::string text;
  std::int64_t count = 0;
};

// A graph break, or a copy between devices inside a graph.
struct Obstacle {
  trace::CompileAction action = trace::CompileAction::graph_break;
  std::string text;
  std::int64_t count = 0;
};

struct CompiledFunction {
  std::string function;
  std::string location;
  std::int64_t recompiles = 0;
  bool limit_hit = false;
  std::int64_t graph_breaks = 0;
  std::int64_t total_ns = 0;
  std::vector<RecompileReason> reasons;
  std::vector<Obstacle> obstacles;
  std::int64_t eager_fallbacks = 0;
};

// One event on a timeline, or a run of events too short to draw.
struct Bar {
  Interval time;
  int depth = 0;
  std::int64_t event_count = 1;
  std::string name;
  std::string detail;
  trace::Kind kind = trace::Kind::range;
  trace::Role role = trace::Role::none;
  // These two are for sampled stacks, whose first row has the thread's state.
  std::optional<trace::ThreadState> state;
  bool is_users = false;
};

struct Lane {
  std::string name;
  std::vector<Bar> bars;
};

struct Timeline {
  std::optional<std::int64_t> step_number;  // The median step; without steps, all that there is.
  Interval time;
  std::vector<Lane> lanes;
};

// One of the machine's counters over time. An amount that adds up, such as CPU time, is a rate
// here.
struct MachineCurve {
  struct Point {
    std::int64_t time_ns = 0;
    double value = 0;  // It holds until the next.
  };

  std::string title;
  std::string unit;
  bool is_main = false;  // Most people want to see it.
  std::vector<Point> points;
  std::int64_t end_ns = 0;
};

// The reply to a what-if question.
struct Answer {
  std::string question;
  std::int64_t matches = 0;
  std::int64_t saving_ns = 0;  // Over all steps after warm-up. Negative for a loss.
};

struct RankReport {
  std::int64_t rank = 0;
  std::vector<trace::Step> steps;
  std::vector<StepFacts> step_facts;  // One for each.
  bool lacks_gpu_records = false;     // In the time that `parts` divides.
  std::size_t warmup_steps = 0;
  std::int64_t steady_steps = 0;  // Those of LinkedRank::periods. Savings are over these.
  std::optional<StepTimes> step_times;
  // Of the whole steps after warm-up: how long each took until its GPU work was done.
  std::vector<std::int64_t> step_costs_ns;
  TypicalStep typical_step;
  std::vector<trace::StepSource> step_sources;
  std::vector<StepCounter> counters;
  std::vector<Process> processes;
  StepParts parts;
  std::vector<StepComparison> explained_steps;
  CriticalPath critical_path;
  // What a replay with no edits gives for the time that the critical path measures.
  std::int64_t replayed_ns = 0;
  // How much of that is the profiler's own cost, by an estimate. No saving includes it.
  std::optional<std::int64_t> profiler_ns;
  std::int64_t job_path_ns = 0;  // Its share of the critical path across all ranks.
  RankCommunication communication;
  std::vector<Answer> answers;
  std::vector<NamedTotal> ops;        // Most self time first.
  std::vector<NamedTotal> kernels;    // Most time first.
  std::vector<NamedTotal> gpu_calls;  // To the runtime and the driver. Most self time first.
  TimeByOwner owners;
  HostFigures host;
  std::vector<DeviceUse> devices;
  std::vector<StreamQueue> streams;
  Roofline roofline;
  std::vector<MemoryUse> memory;
  std::vector<CompiledFunction> compiles;
  Timeline timeline;
  std::vector<MachineCurve> machine_curves;
};

using Evidence =
    std::vector<std::pair<std::string, std::variant<std::int64_t, double, std::string>>>;

// A line or a module that has a part in a finding.
struct Place {
  std::string location;  // Empty for what has no known place.
  // Places whose weights add up to 1 would make the rule fire without the others.
  double weight = 1;
};

// For a saving that rests on a guess: the least and the most that it may be, as multiples of it.
struct Doubt {
  double least = 1;
  double most = 1;
};

struct Finding {
  std::string rule;
  std::int64_t rank = 0;
  std::string title;
  std::string summary;  // The evidence, in a sentence.
  std::string location;
  std::string fix;
  std::string assumption;  // What the saving takes for granted.
  Evidence evidence;
  std::vector<Place> places;  // `location` is the worst of them.
  std::optional<std::int64_t> observed_ns;
  std::optional<std::int64_t> saving_ns_per_step;
  // If no other finding were fixed. The above is its share of its stage of the plan.
  std::optional<std::int64_t> saving_alone_ns_per_step;
  // Over all steps after warm-up, or the whole trace. A cost that is paid once has only this.
  std::optional<std::int64_t> saving_ns;
  std::optional<std::int64_t> saving_bytes;
  std::optional<Doubt> doubt;
  bool is_replayed = false;
  bool stops_the_job = false;  // It comes first, whatever the others would save.
};

// In the order in which one rank's status overrides another's.
enum class Status : std::uint8_t { clean, not_checked, finding };

struct RuleStatus {
  std::string rule;
  Status status = Status::clean;
  std::string how_to_check;  // If it was not checked.
};

// The fixes in the order in which to make them. A trace without steps counts as one step.
struct Plan {
  // One fix, or several that pay only together.
  struct Stage {
    std::vector<std::string> rules;
    std::int64_t saving_ns = 0;  // In a step, after the stages before.
    std::int64_t step_ns = 0;    // What is then left.
  };

  std::int64_t saving_ns() const { return stages.empty() ? 0 : step_ns - stages.back().step_ns; }

  bool has_steps = false;
  std::int64_t step_ns = 0;   // The mean now.
  std::vector<Stage> stages;  // The largest first.
};

struct Report {
  Health health;
  Totals totals;
  JobFigures job;
  std::shared_ptr<const Hang> hang;    // Null if there is none.
  std::shared_ptr<const Crash> crash;  // The same.
  std::vector<RankReport> ranks;
  Plan plan;
  std::vector<Finding> findings;  // In the plan's order.
  std::vector<RuleStatus> rules;
};

}  // namespace stepscope::analyzer
