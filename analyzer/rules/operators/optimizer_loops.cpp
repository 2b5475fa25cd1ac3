#include "analyzer/rules/operators/optimizer_loops.h"

#include <algorithm>
#include <map>
#include <optional>

#include "dialects/pytorch/habits.h"

namespace stepscope::analyzer {
namespace {

using trace::Role;

// What follows a closure's forward and backward passes. Nothing, if it only wraps another step.
Interval update_time(const LinkedRank& rank, SpanIndex step) {
  Interval time = interval_of(rank.events.spans[step]);
  for (const SpanIndex at : rank.spans_in(time)) {
    const trace::Span& span = rank.events.spans[at];
    if (at <= step) continue;
    if (rank.site(span).role == Role::optimizer_step &&
        span.thread == rank.events.spans[step].thread)
      return {};
    if (rank.attribution.of(at).phase == Phase::backward)
      time.start_ns = std::clamp(span.end_ns(), time.start_ns, time.end_ns);
  }
  return time;
}

// Most operators run once for each tensor. Some run more often, and a few only for some tensors.
std::int64_t count_tensors(const LinkedRank& rank, std::span<const SpanIndex> updates) {
  std::map<trace::TextId, std::int64_t> by_name;
  for (const SpanIndex at : updates) ++by_name[rank.site(rank.events.spans[at]).name];
  std::vector<std::int64_t> counts;
  counts.reserve(by_name.size());
  for (const auto& [name, count] : by_name) counts.push_back(count);
  std::ranges::sort(counts);
  return counts[counts.size() / 4];
}

void add_update(const LinkedRank& rank, const Operators& operators, SpanIndex at,
                OptimizerLoop& loop) {
  const Role role = operators.role(at);
  if (role == Role::view || role == Role::fill) return;
  if (loop.is_on_gpu) {
    if (rank.work_issued_in(interval_of(rank.events.spans[at])).empty()) return;
  } else if (operators.form(at) == Form::list) {
    for (const SpanIndex inner : operators.inside(at)) {
      if (rank.nesting.parent[inner] == at) add_update(rank, operators, inner, loop);
    }
    return;
  }
  // Even a fused optimizer may count each tensor's steps in a scalar on the host.
  const bool is_scalar = !operators.shapes(at).empty() && operators.shapes(at).front().empty();
  if (!is_scalar || operators.form(at) == Form::list) loop.updates.push_back(at);
}

std::optional<OptimizerLoop> loop_in(const LinkedRank& rank, const Operators& operators,
                                     SpanIndex step) {
  const Interval time = update_time(rank, step);
  OptimizerLoop loop{.step = step, .is_on_gpu = !rank.work_issued_in(time).empty()};
  for (const SpanIndex at : operators.calls(rank.events.spans[step].thread, time)) {
    if (pytorch::is_fused_update(rank.name(rank.events.spans[at]))) return std::nullopt;
    loop.is_foreach |= operators.form(at) == Form::list;
    add_update(rank, operators, at, loop);
  }
  if (loop.updates.empty()) return std::nullopt;
  const trace::Span& last = rank.events.spans[loop.updates.back()];
  loop.time = {rank.events.spans[loop.updates.front()].start_ns,
               loop.is_foreach ? time.end_ns : last.end_ns()};
  loop.tensors = count_tensors(rank, loop.updates);
  return loop.tensors > 1 || loop.goes_by_lists() ? std::optional{std::move(loop)} : std::nullopt;
}

}  // namespace

std::vector<OptimizerLoop> find_optimizer_loops(const LinkedRank& rank,
                                                const Operators& operators) {
  std::vector<OptimizerLoop> loops;
  for (const Interval& period : rank.steady.parts()) {
    for (const SpanIndex at : rank.spans_in(period)) {
      if (operators.role(at) != Role::optimizer_step) continue;
      if (auto loop = loop_in(rank, operators, at)) loops.push_back(std::move(*loop));
    }
  }
  return loops;
}

}  // namespace stepscope::analyzer
