#include "analyzer/rules/host/debug_costs.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "analyzer/evidence/gpu_evidence.h"
#include "analyzer/units.h"
#include "base/statistics.h"
#include "dialects/pytorch/pauses.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;

// A shorter kernel may be over before an ordinary launch returns.
constexpr std::int64_t telling_kernel_ns = 20'000;
constexpr std::int64_t fewest_telling_kernels = 8;
constexpr double nearly_all = 0.9;
// How far the GPU's times may be off on the host's clock.
constexpr std::int64_t clock_slack_ns = 5'000;
constexpr std::int64_t fewest_nan_tests = 4;

// From an operator's start to the first operator or launch inside it, if it has any.
std::optional<std::int64_t> lead_in_ns(const LinkedRank& rank, SpanIndex op) {
  const trace::Span& outer = rank.events.spans[op];
  for (const SpanIndex at : rank.spans_in(interval_of(outer))) {
    const trace::Span& span = rank.events.spans[at];
    const Kind kind = rank.site(span).kind;
    if (at > op && span.thread == outer.thread && (kind == Kind::op || kind == Kind::runtime))
      return span.start_ns - outer.start_ns;
  }
  return std::nullopt;
}

// An operator saves its traceback as it makes its node of the graph, before it does anything else.
// Those that go on to call others show how long that takes.
void add_tracebacks(const LinkedRank& rank, const std::set<SpanIndex>& operators, DebugCost& cost) {
  std::vector<std::int64_t> leads_ns;
  for (const SpanIndex op : operators) {
    if (const auto ns = lead_in_ns(rank, op)) leads_ns.push_back(*ns);
  }
  const std::int64_t usual_ns = lower_median(std::move(leads_ns));
  for (const SpanIndex op : operators) {
    const trace::Span& span = rank.events.spans[op];
    const std::int64_t ns =
        std::min({lead_in_ns(rank, op).value_or(usual_ns), 2 * usual_ns, span.duration_ns});
    cost.edit.scale_host({span.start_ns, span.start_ns + ns}, 0);
    cost.ns += ns;
  }
}

}  // namespace

DebugCost cost_of_blocking_launches(const LinkedRank& rank) {
  DebugCost cost;
  std::int64_t telling = 0;
  std::int64_t awaited = 0;
  for (const GpuIndex at : rank.work_by_issue) {
    const trace::GpuEvent& kernel = rank.events.gpu[at];
    const Launch& launch = rank.launches[at];
    if (launch.call == no_span || rank.site(kernel).kind != Kind::kernel ||
        !rank.steady.contains(launch.issued_ns))
      continue;
    const trace::Span& call = rank.events.spans[launch.call];
    const bool is_awaited =
        call.duration_ns >= kernel.duration_ns && call.end_ns() + clock_slack_ns >= kernel.end_ns();
    if (kernel.duration_ns >= telling_kernel_ns) {
      ++telling;
      awaited += is_awaited;
    }
    // Most traces are ruled out early.
    if (telling >= 16 * fewest_telling_kernels && 2 * awaited < telling) return {};
    if (!is_awaited) continue;
    const Interval wait{std::clamp(kernel.start_ns, call.start_ns, call.end_ns()), call.end_ns()};
    cost.edit.scale_host(wait, 0);
    cost.ns += wait.duration_ns();
  }
  cost.is_shown = telling >= fewest_telling_kernels && share_of(awaited, telling) >= nearly_all;
  return cost;
}

DebugCost cost_of_anomaly_mode(const LinkedRank& rank) {
  DebugCost cost;
  std::int64_t tests = 0;
  std::int64_t nodes = 0;
  SpanIndex testing = no_span;  // The node whose gradients are being tested.
  std::vector<Interval> checks;
  std::set<SpanIndex> differentiated;
  for (const Interval& period : rank.periods) {
    for (const SpanIndex at : rank.spans_in(period)) {
      const trace::Span& span = rank.events.spans[at];
      const SpanIndex parent = rank.nesting.parent[at];
      const bool is_in_node =
          parent != no_span && rank.site(rank.events.spans[parent]).kind == Kind::backward;
      nodes += !is_in_node && rank.site(span).kind == Kind::backward;
      if (!is_in_node || rank.site(span).kind != Kind::op) continue;
      if (pytorch::is_nan_test(rank.name(span))) {
        ++tests;
        testing = parent;
        const SpanIndex forward = rank.attribution.forward[at];
        if (forward != no_span) differentiated.insert(forward);
        checks.push_back(interval_of(span));
      } else if (parent == testing && pytorch::reads_nan_test(rank.name(span))) {
        checks.back().end_ns = span.end_ns();
      } else {
        continue;
      }
      for (const GpuIndex work : rank.work_launched_by(at)) cost.edit.scale_gpu(work, 0);
    }
  }
  for (const Interval& check : checks) {
    cost.edit.scale_host(check, 0);
    unblock_waits_in(rank, check, cost.edit);
    cost.ns += check.duration_ns();
  }
  cost.is_shown = tests >= fewest_nan_tests && 2 * tests >= nodes;
  add_tracebacks(rank, differentiated, cost);
  return cost;
}

DebugCost cost_of_uncached_allocator(const LinkedRank& rank) {
  DebugCost cost;
  for (const Interval& period : rank.periods) {
    for (const SpanIndex at : rank.spans_in(period)) {
      const trace::Span& call = rank.events.spans[at];
      if (rank.site(call).role != trace::Role::device_allocation || !rank.is_in_loop(call))
        continue;
      cost.edit.scale_host(interval_of(call), 0);
      unblock_waits_in(rank, interval_of(call), cost.edit);
      cost.ns += call.duration_ns;
    }
  }
  return cost;
}

DebugCost cost_of_tracer(const LinkedRank& rank, double part) {
  DebugCost cost;
  const Coverage python =
      (rank.activity[Part::python] | rank.activity[Part::other_host]) & rank.steady;
  for (const Interval& time : python.parts()) cost.edit.scale_host(time, 1 - part);
  cost.ns = std::llround(part * static_cast<double>(python.total_ns()));
  return cost;
}

}  // namespace stepscope::analyzer
