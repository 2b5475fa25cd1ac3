#include "analyzer/metrics/compiles.h"

#include <algorithm>
#include <map>
#include <set>

#include "analyzer/metrics/metrics.h"

namespace stepscope::analyzer {
namespace {

using trace::CompileAction;
using trace::TextId;

// Rows in the order in which their keys first appeared.
template <class Key, class Row>
class Groups {
 public:
  Row& at(const Key& key, Row first) {
    const auto [entry, is_new] = indices_.try_emplace(key, rows.size());
    if (is_new) rows.push_back(std::move(first));
    return rows[entry->second];
  }

  std::vector<Row> commonest_first() && {
    std::ranges::stable_sort(rows, std::ranges::greater{}, &Row::count);
    return std::move(rows);
  }

  std::vector<Row> rows;

 private:
  std::map<Key, std::size_t> indices_;
};

struct History {
  CompiledFunction function;
  Groups<std::pair<trace::GuardKind, TextId>, RecompileReason> reasons;
  Groups<std::pair<CompileAction, TextId>, Obstacle> obstacles;
};

void add(const trace::Compile& event, const trace::Catalog& catalog, History& history) {
  CompiledFunction& function = history.function;
  function.total_ns += event.duration_ns;
  function.limit_hit |= event.action == CompileAction::limit_hit;
  function.graph_breaks += event.action == CompileAction::graph_break;
  function.eager_fallbacks += event.action == CompileAction::eager_fallback;

  const std::string text{catalog[event.reason]};
  if (event.action == CompileAction::recompile) {
    ++function.recompiles;
    // One guard that fails with ever new values is one cause, worded as it first appeared.
    const TextId cause = event.guard != TextId{} ? event.guard : event.reason;
    ++history.reasons.at({event.guard_kind, cause}, {event.guard_kind, text}).count;
  } else if (event.action == CompileAction::graph_break ||
             event.action == CompileAction::device_copy) {
    ++history.obstacles.at({event.action, event.reason}, {event.action, text}).count;
  }
}

void mark_untold(const trace::CompileFacts& facts, CompiledFunction& function) {
  if (!facts.recompiles) function.recompiles = trace::absent;
  if (!facts.breaks && function.graph_breaks == 0) function.graph_breaks = trace::absent;
  if (function.total_ns == 0) function.total_ns = trace::absent;
}

}  // namespace

trace::CompileFacts compile_facts(const LinkedRank& rank) {
  trace::CompileFacts facts;
  std::set<trace::SourceId> undeclared;
  for (const trace::SourceId id : rank.events.sources) {
    const std::optional<trace::CompileFacts>& declared = rank.catalog.sources[id].facts.compiles;
    if (declared) facts |= *declared;
    if (!declared) undeclared.insert(id);
  }
  // A compiler that reports to a recording tells all, if it names its functions' places or causes.
  for (const trace::Compile& event : rank.events.compiles) {
    if (!undeclared.contains(rank.catalog.source_of(event))) continue;
    const bool has_details = event.location != TextId{} || event.reason != TextId{};
    facts |= {.recompiles = true, .limits = has_details, .breaks = has_details};
  }
  return facts;
}

std::vector<CompiledFunction> compiled_functions(const LinkedRank& rank, const Interval& time,
                                                 const Coverage& left_out) {
  Groups<std::pair<TextId, TextId>, History> histories;
  for (const trace::Compile& event : rank.events.compiles) {
    if (!time.contains(event.start_ns) || left_out.contains(event.start_ns)) continue;
    const CompiledFunction named{.function = std::string{rank.catalog[event.function]},
                                 .location = std::string{rank.catalog[event.location]}};
    add(event, rank.catalog, histories.at({event.function, event.location}, {named}));
  }

  const trace::CompileFacts facts = compile_facts(rank);
  std::vector<CompiledFunction> functions;
  for (History& history : histories.rows) {
    mark_untold(facts, history.function);
    history.function.reasons = std::move(history.reasons).commonest_first();
    history.function.obstacles = std::move(history.obstacles).commonest_first();
    functions.push_back(std::move(history.function));
  }
  return functions;
}

}  // namespace stepscope::analyzer
