#include "analyzer/metrics/processes.h"

#include <map>
#include <utility>

#include "analyzer/link/linked_rank.h"
#include "dialects/arguments.h"

namespace stepscope::analyzer {
namespace {

using trace::ThreadId;
// Those of the loop come first.
using ThreadOrder = std::pair<bool, ThreadId>;

std::map<ThreadOrder, std::vector<OpenSpan>> open_spans_of(const LinkedRank& rank) {
  const trace::Catalog& catalog = rank.catalog;
  // Only the rank's own rows are looked at, since the catalog may be that of thousands.
  std::vector<bool> is_closed(catalog.arguments_count());
  std::map<ThreadOrder, std::vector<OpenSpan>> by_thread;
  for (const trace::Span& span : rank.events.spans) {
    const auto row = static_cast<std::size_t>(span.arguments);
    if (!is_closed[row]) is_closed[row] = !was_left_open(catalog, span.arguments);
    if (is_closed[row]) continue;
    const bool has_place = rank.site(span).file != trace::TextId{};
    by_thread[{!rank.is_in_loop(span), span.thread}].push_back(
        {.name = std::string{rank.name(span)},
         .module = std::string{catalog[span.module]},
         .location = has_place ? rank.place_name(span.site) : "",
         .open_ns = span.duration_ns});
  }
  return by_thread;
}

Process::State state_of(const trace::Source& source) {
  if (source.is_being_recorded()) return Process::State::recording;
  return source.finished ? Process::State::exited : Process::State::died;
}

}  // namespace

std::vector<Process> processes_of(const LinkedRank& rank) {
  std::map<trace::SourceId, std::vector<OpenThread>> threads;
  for (auto& [order, spans] : open_spans_of(rank)) {
    const trace::Thread& thread = rank.catalog.threads[order.second];
    threads[thread.source].push_back({thread.name, thread.tid, std::move(spans)});
  }
  std::vector<Process> processes;
  for (const trace::SourceId id : rank.events.sources) {
    const trace::Source& source = rank.catalog.sources[id];
    const bool has_status = source.exit_status != trace::absent;
    if (source.pid == trace::absent || (source.finished && !has_status)) continue;
    processes.push_back(
        {.pid = source.pid,
         .command = source.name,
         .state = state_of(source),
         .exit_status = has_status ? std::optional{source.exit_status} : std::nullopt,
         .threads = std::move(threads[id])});
  }
  return processes;
}

}  // namespace stepscope::analyzer
