#include "analyzer/rules/compile/compile_history.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "analyzer/metrics/compiles.h"
#include "analyzer/metrics/metrics.h"
#include "dialects/probe_names.h"

namespace stepscope::analyzer {
namespace {

using trace::CompileAction;

struct Notes {
  CompileHistory history;
  std::set<std::int64_t> broken_variants;
  std::vector<const trace::Compile*> fallbacks;
};

// By function and location.
using NotesByFunction = std::map<std::pair<std::string, std::string>, Notes>;

// Each uncompiled call need not have an event, so it has the cause of the latest one.
void add_uncompiled_call(Notes& notes, SpanIndex call, std::int64_t start_ns) {
  const auto next =
      std::ranges::upper_bound(notes.fallbacks, start_ns, {}, &trace::Compile::start_ns);
  if (next == notes.fallbacks.begin()) return;
  if (notes.broken_variants.contains(next[-1]->variant)) {
    notes.history.broken_calls.push_back(call);
  } else if (notes.history.function.limit_hit) {
    notes.history.calls_past_limit.push_back(call);
  }
}

void add_calls(const LinkedRank& rank, NotesByFunction& functions) {
  using Manner = CompiledCall::Manner;
  struct Callee {
    Notes* notes = nullptr;
    Manner manner{};
  };
  std::vector<Callee> callees(rank.catalog.site_count());
  for (std::size_t at = 0; at < callees.size(); ++at) {
    const auto id = static_cast<trace::SiteId>(at);
    const std::optional<CompiledCall> call = compiled_call_named(rank.catalog.name(id));
    const trace::Site& site = rank.catalog[id];
    if (site.kind != trace::Kind::range || !call) continue;
    const std::string location = fmt::format("{}:{}", rank.catalog[site.file], site.line);
    const auto found = functions.find({std::string{call->function}, location});
    if (found != functions.end()) callees[at] = {&found->second, call->manner};
  }
  for (SpanIndex index = 0; index < rank.events.spans.size(); ++index) {
    const trace::Span& span = rank.events.spans[index];
    const auto [notes, manner] = callees[static_cast<std::size_t>(span.site)];
    if (notes == nullptr) continue;
    if (manner == Manner::compiled) notes->history.compiled_calls.push_back(index);
    if (manner == Manner::traced) notes->history.traced_calls.push_back(index);
    if (manner == Manner::uncompiled) add_uncompiled_call(*notes, index, span.start_ns);
  }
}

}  // namespace

std::vector<CompileHistory> compile_histories(
    const LinkedRank& rank, const Interval& time,
    const std::function<bool(const CompiledFunction&)>& test, const Coverage& left_out) {
  NotesByFunction functions;
  std::vector<Notes*> in_order;
  for (const CompiledFunction& function : compiled_functions(rank, time, left_out)) {
    if (!test(function)) continue;
    in_order.push_back(&functions[{function.function, function.location}]);
    in_order.back()->history.function = function;
  }
  if (functions.empty()) return {};

  for (const trace::Compile& event : rank.events.compiles) {
    const auto found = functions.find(
        {std::string{rank.catalog[event.function]}, std::string{rank.catalog[event.location]}});
    if (found == functions.end() || !time.contains(event.start_ns) ||
        left_out.contains(event.start_ns))
      continue;
    Notes& notes = found->second;
    if (event.action == CompileAction::graph_break) notes.broken_variants.insert(event.variant);
    if (event.action == CompileAction::eager_fallback) notes.fallbacks.push_back(&event);
    if (event.action == CompileAction::limit_hit) {
      notes.history.guard_at_limit = {event.guard_kind, std::string{rank.catalog[event.reason]}};
    }
    if (event.action == CompileAction::recompile) {
      notes.history.recompiles.push_back(interval_of(event));
    }
  }
  add_calls(rank, functions);

  std::vector<CompileHistory> histories;
  histories.reserve(in_order.size());
  for (Notes* notes : in_order) histories.push_back(std::move(notes->history));
  return histories;
}

Interval up_to_the_end(const LinkedRank& rank) {
  return {std::numeric_limits<std::int64_t>::min(), rank.window.end_ns};
}

}  // namespace stepscope::analyzer
