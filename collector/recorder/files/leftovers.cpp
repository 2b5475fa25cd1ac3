#include "collector/recorder/files/leftovers.h"

#include <algorithm>

#include "base/error.h"
#include "collector/recorder/decode/process_recorder.h"
#include "collector/recorder/files/numbered_traces.h"
#include "collector/recorder/spool/spool_folder.h"
#include "trace/model/ending.h"
#include "trace/store/sqlite.h"

namespace stepscope::recorder {
namespace {

namespace fs = std::filesystem;

trace::SourceId source_of(const spool::Identity& identity, trace::Catalog& catalog) {
  const auto known = std::ranges::find_if(catalog.sources, [&](const trace::Source& source) {
    return source.pid == identity.pid && source.clock_base_ns == identity.created.unix_ns;
  });
  if (known == catalog.sources.end()) return add_source(catalog, identity);
  return static_cast<trace::SourceId>(known - catalog.sources.begin());
}

void read_spool(const SpoolFile& spool, trace::Sink& sink, const JobSettings& settings) {
  const trace::SourceId source = source_of(spool.identity(), sink.catalog());
  if (!sink.catalog().sources[source].is_being_recorded()) return;
  const bool is_running = spool.has_writer();
  ProcessRecorder recorder{sink, source, spool, settings};
  recorder.drain();
  const std::optional<std::string> place = recorder.finish();
  // A forked child leaves through _exit, which the probe cannot see.
  const bool has_exited =
      spool.view().header->exited != 0 || (spool.identity().forked != 0 && !place);
  std::string fate = is_running ? " is still running" : " was killed or crashed";
  if (place) fate += " in " + *place;
  trace::note_unseen_end(recorder.source());
  end_source(recorder.source(), has_exited && !is_running
                                    ? ""
                                    : "process " + std::to_string(spool.identity().pid) + fate +
                                          ", and its recorder was killed");
}

}  // namespace

std::optional<fs::path> linked_trace(const fs::path& folder, const ControlFile& control) {
  const auto leads_here = [&](const fs::path& trace) {
    std::error_code missing;
    return fs::equivalent(spool_link_of(trace), folder, missing);
  };
  if (leads_here(control.trace())) return control.trace();
  for (const auto& [number, trace] : numbered_traces_of(control.trace())) {
    if (leads_here(trace)) return trace;
  }
  return std::nullopt;
}

bool is_blank(const fs::path& trace) {
  std::error_code missing;
  if (!fs::exists(trace, missing)) return true;
  trace::Database database{trace, trace::Database::Access::read_only};
  return database.query_integer("SELECT count(*) FROM sqlite_master") == 0;
}

std::optional<Leftover> as_leftover(const fs::path& folder) {
  const auto control = ControlFile::open(folder);
  if (!control) return std::nullopt;
  if (control->has_recorder())
    throw Error{folder, "its recorder is running; read " + control->trace().string()};
  return Leftover{folder, linked_trace(folder, *control).value_or(control->trace())};
}

std::optional<Leftover> leftover_of(const fs::path& trace) {
  const fs::path link = spool_link_of(trace);
  const auto control = ControlFile::open(link);
  if (!control || control->has_recorder() || spools_in(link, spool::ready_extension).empty())
    return std::nullopt;
  if (!linked_trace(link, *control)) control->set_trace(fs::absolute(trace));
  return Leftover{link, trace};
}

void read_leftover(const Leftover& leftover, trace::Sink& sink,
                   const trace::FindDialect& find_dialect) {
  std::string problem = "it holds no spool";
  std::int64_t unreadable = 0;
  for (const fs::path& path : spools_in(leftover.folder, spool::ready_extension)) {
    std::optional<SpoolFile> spool;
    try {
      spool.emplace(path, SpoolFile::Use::leftover);
    } catch (const Error& error) {
      problem = error.what();
      ++unreadable;
    }
    if (spool) read_spool(*spool, sink, {.find_dialect = find_dialect});
  }
  auto& sources = sink.catalog().sources;
  if (sources.size() == 0) throw Error{leftover.folder, problem};
  sources.begin()->note(trace::HealthCause::process_not_recorded, unreadable,
                        "a process could not be recovered: " + problem);
  sources.begin()->note(trace::HealthCause::process_not_recorded,
                        std::ssize(spools_in(leftover.folder, spool::failed_extension)),
                        "a process was not recorded: no room for its spool");
}

}  // namespace stepscope::recorder
