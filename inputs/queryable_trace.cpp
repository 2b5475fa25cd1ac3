#include "inputs/queryable_trace.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>

#include "analyzer/metrics/metrics.h"
#include "trace/merge/attempts.h"
#include "trace/model/catalog_translation.h"
#include "trace/store/query.h"
#include "trace/store/reader.h"
#include "trace/store/writer.h"

namespace stepscope::inputs {
namespace {

namespace fs = std::filesystem;

// Below this size a trace is read in a few hundredths of a second.
constexpr std::uintmax_t large_trace_bytes = 4 << 20;

bool may_read_health(std::string_view query) {
  const auto lower = [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); };
  return !std::ranges::search(query, std::string_view{"health"}, {}, lower).empty();
}

// What the analysis has found wrong with a rank, and none of its sources says.
std::vector<trace::HealthIssue> issues_found_in(const analyzer::LinkedRank& rank) {
  trace::Health health = analyzer::health_of(rank, {});
  for (const trace::SourceId source : rank.events.sources) {
    for (const trace::HealthIssue& known : trace::issues_of(rank.catalog.sources[source]))
      std::erase_if(health.issues, [&](const auto& issue) { return issue.cause == known.cause; });
  }
  return health.issues;
}

bool is_recorded(const trace::Source& source) {
  return source.pid != trace::absent && trace::read_facts(source).tool == trace::Tool::recorder;
}

// Merging changes nothing in a rank that is one imported file, or distinct recorded processes.
bool are_distinct(const std::vector<trace::Source>& sources) {
  std::set<std::pair<std::int64_t, std::int64_t>> processes;
  std::set<std::int64_t> ranks;
  if (std::ranges::all_of(sources, is_recorded)) {
    for (const trace::Source& source : sources) processes.emplace(source.pid, source.clock_base_ns);
  } else {
    for (const trace::Source& source : sources) ranks.insert(source.rank);
  }
  return processes.size() + ranks.size() == sources.size();
}

bool has_steps_on_every_rank(const fs::path& trace) {
  trace::Query lacking{trace,
                       "SELECT rank FROM sources WHERE rank IS NOT NULL GROUP BY rank "
                       "HAVING NOT max(EXISTS(SELECT 1 FROM steps WHERE source = sources.id))"};
  std::vector<trace::Query::Value> row;
  return !lacking.next(row);
}

bool keeps_stored_steps(const analyzer::LinkedRank& rank) {
  const auto place = [](const trace::Step& step) {
    return std::tuple{step.number, step.start_ns, step.duration_ns};
  };
  return std::ranges::equal(rank.steps, rank.events.steps, {}, place, place);
}

bool is_as_reported(const Job& job, const fs::path& trace, bool needs_health) {
  const std::vector<trace::Source> stored = trace::sources_in_trace(trace);
  trace::Attempts attempts;
  for (const trace::Source& source : stored) attempts.add(source);
  if (!are_distinct(stored) || attempts.are_several()) return false;
  // A recorder has counted these steps as they ran, and a query must not wait for gigabytes.
  const auto tells_all = [&](const trace::Source& source) {
    return is_recorded(source) && (!needs_health || trace::issues_of(source) == source.health);
  };
  if (std::error_code unknown; fs::file_size(trace, unknown) > large_trace_bytes &&
                               std::ranges::all_of(stored, tells_all) &&
                               has_steps_on_every_rank(trace)) {
    return true;
  }

  const trace::Model model = job.read({.extent = trace::Selection::Extent::sample});
  if (needs_health && !std::ranges::equal(stored, model.catalog.sources, {}, &trace::Source::health,
                                          trace::issues_of))
    return false;
  return std::ranges::all_of(model.ranks, [&](const trace::RankEvents& events) {
    const analyzer::LinkedRank rank{model.catalog, events};
    return keeps_stored_steps(rank) && (!needs_health || issues_found_in(rank).empty());
  });
}

void write_as_reported(const trace::Model& model, trace::Writer& writer) {
  auto& sources = writer.catalog().sources;
  const std::size_t earlier_sources = sources.size();
  trace::CatalogTranslation translated{model.catalog, writer.catalog()};
  translated.finish();
  for (trace::Source& source : sources | std::views::drop(earlier_sources)) {
    source.clock_base_ns = model.origin_ns.value_or(0);
    source.health = trace::issues_of(source);
  }

  for (const trace::RankEvents& events : model.ranks) {
    const analyzer::LinkedRank rank{model.catalog, events};
    const auto first = static_cast<trace::SourceId>(
        earlier_sources + static_cast<std::size_t>(events.sources.front()));
    std::ranges::copy(issues_found_in(rank), std::back_inserter(sources[first].health));
    const auto write = [&]<class Event>(const std::vector<Event>& array) {
      if constexpr (!std::is_same_v<Event, trace::Step>) {
        for (const Event& event : array) writer.add(translated(event));
      }
    };
    trace::for_each_array(write, events);
    for (const trace::Step& step : rank.steps) writer.add(translated(step));
  }
}

// Returns false if a rank came twice, since what was written cannot be taken back.
bool write_by_rank(const Job& job, const fs::path& trace) {
  trace::Writer writer{trace, trace::Writer::Mode::bulk};
  std::set<std::int64_t> ranks;
  bool came_once = true;
  job.read_by_rank({}, [&](const trace::Model& model) {
    for (const trace::RankEvents& events : model.ranks)
      came_once &= ranks.insert(events.rank).second;
    if (came_once) write_as_reported(model, writer);
  });
  writer.finish();
  return came_once;
}

}  // namespace

QueryableTrace::QueryableTrace(const Job& job, std::string_view query) {
  if (const auto trace = job.only_trace();
      trace && is_as_reported(job, *trace, may_read_health(query))) {
    path_ = *trace;
    return;
  }
  path_ = copy_.emplace().path();
  if (write_by_rank(job, path_)) return;
  path_ = copy_.emplace().path();
  trace::Writer writer{path_, trace::Writer::Mode::bulk};
  write_as_reported(job.read(), writer);
  writer.finish();
}

}  // namespace stepscope::inputs
