#include "trace/store/writer.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "base/error.h"
#include "trace/model/kinship.h"
#include "trace/store/catalog_writer.h"
#include "trace/store/event_writer.h"
#include "trace/store/journal.h"
#include "trace/store/retention/detail_remover.h"
#include "trace/store/retention/retention.h"
#include "trace/store/retention/stored_names.h"
#include "trace/store/retention/summary_keeper.h"
#include "trace/store/schema.h"

namespace stepscope::trace {
namespace {

// Larger pages than the default mean fewer system calls for each row.
constexpr std::int64_t page_bytes = 16384;
constexpr std::int64_t most_journal_bytes = 16 << 20;
// Summaries may always take this much: on a full disk they would otherwise go for little gain.
constexpr std::int64_t least_summary_bytes = 128 << 10;

Database create_trace(const std::filesystem::path& path, Writer::Mode mode) {
  Database database{path, Database::Access::create};
  database.execute("PRAGMA page_size = " + std::to_string(page_bytes) +
                   "; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA secure_delete = OFF");
  // A recorder that is killed here must leave an empty database, not half of one.
  if (mode == Writer::Mode::bulk) database.execute("PRAGMA journal_mode = OFF");
  database.execute("PRAGMA synchronous = OFF; BEGIN");
  create_schema(database);
  // Before any WAL, so that the file's own header marks it as a trace from the start.
  database.execute("COMMIT");
  if (mode == Writer::Mode::live) start_journal(database);
  prepare_row_batches(database);
  return database;
}

template <class... Events>
auto open_event_tables(EventTables& tables, TypeList<Events...> /*types*/) {
  return std::tuple{EventWriter<Events>{tables}..., EventWriter<CheckpointEvent>{tables}};
}

}  // namespace

struct Writer::State {
  State(const std::filesystem::path& path, Mode mode, Catalog& catalog)
      : is_live{mode == Mode::live},
        database{create_trace(path, mode)},
        names{database, catalog},
        retention{database, catalog},
        summaries{database, catalog, names, retention} {
    database.execute("BEGIN");
  }

  template <class Event>
  void add(const Event& event, const Catalog& catalog) {
    const SourceId source = catalog.source_of(event);
    const std::int64_t name_bytes = names.written_bytes();
    Event row = event;
    if (is_live) names.store_in_place(row);
    std::get<EventWriter<Event>>(events).add(row, source);
    if constexpr (std::is_same_v<Event, StackSample>) summaries.see_stack(event, row.stack);
    summaries.see(event, names.written_bytes() - name_bytes);
    if (is_detail<Event>)
      remover.see_row(source, {time_of(event), time_of(event) + duration_of(event)});
  }

  void for_each_writer(auto visit) {
    std::apply([&](auto&... each) { (visit(each), ...); }, events);
  }

  void flush(const Catalog& catalog) {
    for_each_writer([](auto& table) { table.flush(); });
    if (!is_live) catalog_writer.write_names(catalog);
    catalog_writer.write_owners(catalog);
    names.delete_unused();
    write_clocks(catalog);
  }

  std::int64_t bytes_of(const std::string& pages) {
    return page_bytes * database.query_integer("PRAGMA " + pages);
  }

  std::int64_t used_bytes() { return bytes_of("page_count") - bytes_of("freelist_count"); }

  std::int64_t remove(const Retention::Removal& removal, Catalog& catalog) {
    std::vector<MemoryEvent> stand_ins;
    const std::int64_t rows = remover.remove(removal.source, removal.time, stand_ins);
    for_each_writer([](auto& table) { table.note_removals(); });
    auto& memory_events = std::get<EventWriter<MemoryEvent>>(events);
    for (const MemoryEvent& event : stand_ins) {
      names.store_again(event);
      memory_events.add(event, removal.source);
    }
    memory_events.close_ranges();
    if (!removal.has_steps && rows > 0) {
      catalog.sources[removal.source].note(
          HealthCause::detail_removed, rows,
          "the trace reached its size limit before any step had ended, so the oldest events went");
    }
    return rows;
  }

  // Returns how many rows went.
  std::int64_t remove_given_up(Catalog& catalog) {
    std::map<SourceId, Coverage> refilled = remover.take_refilled();
    std::int64_t rows = 0;
    for (const Retention::Removal& each : retention.removals()) {
      if (refilled[each.source].overlaps(each.time) ||
          !remover.has_removed_all(each.source, each.time)) {
        rows += remove(each, catalog);
      }
    }
    names.delete_unused();
    return rows;
  }

  // Summaries get half of the room, and make way only for what cannot be removed.
  std::int64_t shrink_to(std::int64_t bytes, std::span<const StepRange> asked_for,
                         Catalog& catalog) {
    if (used_bytes() <= bytes) return 0;
    for_each_writer([](auto& table) { table.close_ranges(); });
    std::int64_t rows = remove_given_up(catalog);
    const auto coarsen_above = [&](std::int64_t most_bytes) {
      return summaries.coarsen_above(std::max(most_bytes, least_summary_bytes), asked_for);
    };
    const std::int64_t room_bytes = bytes - empty_bytes;
    for (bool has_more = true; has_more && used_bytes() > bytes;) {
      const double part_that_fits =
          static_cast<double>(std::max<std::int64_t>(bytes, 0)) / static_cast<double>(used_bytes());
      has_more = coarsen_above(room_bytes / 2) || retention.shrink(part_that_fits, asked_for) ||
                 coarsen_above(room_bytes / 8);
      rows += remove_given_up(catalog);
    }
    return rows;
  }

  std::int64_t origin_ns(const Catalog& catalog) const {
    std::optional<std::int64_t> earliest_ns;
    const auto consider = [&](const auto& writer) {
      for (const auto& [source, first_ns] : writer.first_ns()) {
        const std::int64_t unix_ns = catalog.sources[source].clock_base_ns + first_ns;
        earliest_ns = std::min(earliest_ns.value_or(unix_ns), unix_ns);
      }
    };
    std::apply([&](const auto&... each) { (consider(each), ...); }, events);
    return earliest_ns.value_or(0);
  }

  // A process without steps of its own, such as a loader's worker, follows those of its rank.
  SourceId step_owner(SourceId id, const Catalog& catalog) const {
    const auto& stepping = std::get<EventWriter<Step>>(events).first_ns();
    if (stepping.contains(id) || !has_rank(catalog.sources[id])) return id;
    for (const auto& [other, first_ns] : stepping) {
      if (catalog.sources[other].rank == catalog.sources[id].rank) return other;
    }
    return id;
  }

  void write_clocks(const Catalog& catalog) {
    const std::int64_t origin = origin_ns(catalog);
    for (std::size_t index = 0; index < catalog.sources.size(); ++index) {
      const auto id = static_cast<SourceId>(index);
      const SourceId owner = step_owner(id, catalog);
      const std::int64_t base_ns = catalog.sources[id].clock_base_ns;
      const ClockRow clock{.offset_ns = base_ns - origin,
                           .step_owner = owner,
                           .step_shift_ns = base_ns - catalog.sources[owner].clock_base_ns};
      std::optional<ClockRow>& stored = stored_clocks[id];
      if (stored != clock) Insert<ClockRow>{database}(index, stored.emplace(clock));
    }
  }

  bool is_live;
  Database database;
  std::int64_t empty_bytes = used_bytes();
  CatalogWriter catalog_writer{database};
  StoredNames names;
  EventTables tables{database};
  decltype(open_event_tables(tables, EventTypes{})) events =
      open_event_tables(tables, EventTypes{});
  Statement set_gpu_done{
      database, "UPDATE step SET gpu_done_ns = ? WHERE source = ? AND start_ns = ? AND number = ?"};
  std::map<SourceId, std::optional<ClockRow>> stored_clocks;
  std::map<SourceId, std::int64_t> latest_steps;
  std::size_t checkpointed_sources = 0;
  DetailRemover remover{database, names};
  Retention retention;
  SummaryKeeper summaries;
};

Writer::Writer(const std::filesystem::path& path, Mode mode)
    : mode_{mode}, state_{std::make_unique<State>(path, mode, catalog())} {
  // Waiting for a reader would fill the spools.
  state_->database.wait_for_locks(std::chrono::milliseconds{20});
}

Writer::~Writer() = default;

void Writer::attempt(const auto& write) {
  if (!uncommitted_.cause.empty()) return;
  try {
    write();
  } catch (const Error& error) {
    if (mode_ == Mode::bulk) throw;
    abandon(error.what());
  }
}

void Writer::abandon(std::string cause) {
  if (!uncommitted_.cause.empty()) return;
  uncommitted_.cause = std::move(cause);
  state_->database.try_execute("ROLLBACK");
}

std::optional<Writer::Loss> Writer::loss() const {
  return uncommitted_.cause.empty() ? std::nullopt : std::optional{uncommitted_};
}

void Writer::add_event(const auto& event) {
  if constexpr (std::is_same_v<decltype(event), const MemoryEvent&>) state_->remover.see(event);
  ++uncommitted_.events;
  attempt([&] { state_->add(event, catalog()); });
}

void Writer::take(AnyEvent event) {
  std::visit([this](const auto* added) { this->add_event(*added); }, event);
}

void Writer::add_event(const Step& step) {
  std::int64_t& latest = state_->latest_steps.try_emplace(step.source, absent).first->second;
  if (std::exchange(latest, step.number) != step.number) ++uncommitted_.steps;
  Step stored = step;
  // A step may be larger than the whole file.
  stored.has_detail &= !state_->remover.has_removed(step.source, {step.start_ns, step.end_ns()});
  attempt([&] { state_->add(stored, catalog()); });
}

void Writer::add(const StepGroup& group) {
  attempt([&] { Insert<StepGroup>{state_->database}(group); });
}

void Writer::withdraw_steps(const Step& first) {
  attempt([&] {
    std::get<EventWriter<Step>>(state_->events).flush();
    Database& database = state_->database;
    const std::string later =
        " WHERE source = " + std::to_string(static_cast<std::size_t>(first.source)) +
        " AND start_ns >= " + std::to_string(first.start_ns);
    const std::string number = std::to_string(first.number);
    database.execute("DELETE FROM step_group" + later + " AND first_number >= " + number +
                     "; DELETE FROM step" + later + " AND number >= " + number);
    state_->summaries.see_withdrawn_steps(database.query_integer("SELECT changes()"));
  });
}

void Writer::set_gpu_done(const Step& step) {
  attempt([&] {
    std::get<EventWriter<Step>>(state_->events).flush();
    Statement& update = state_->set_gpu_done;
    update.bind(0, step.gpu_done_ns);
    update.bind(1, static_cast<std::int64_t>(step.source));
    update.bind(2, step.start_ns);
    update.bind(3, step.number);
    update.run();
  });
}

void Writer::add_checkpoint(std::span<const MemoryEvent> live) {
  attempt([&] {
    for (const MemoryEvent& event : live) state_->add(CheckpointEvent{event}, catalog());
    std::get<EventWriter<CheckpointEvent>>(state_->events).close_ranges();
  });
}

void Writer::show_open_spans(std::span<const Span> of_all_sources) {
  attempt([&] {
    state_->names.release<OpenSpan>(" FROM open_span");
    state_->database.execute("DELETE FROM open_span WHERE true");
    Insert<OpenSpan> insert{state_->database};
    for (const Span& span : of_all_sources)
      insert(state_->is_live ? state_->names.store(OpenSpan{span}) : OpenSpan{span});
  });
}

Writer::Thinning Writer::keep_within(std::int64_t bytes, std::span<const StepRange> asked_for) {
  Thinning result;
  attempt([&] {
    State& state = *state_;
    limit_journal(state.database, std::min(bytes / 16, most_journal_bytes));
    state.flush(catalog());
    // What is left is for the rows that a commit adds, and for the log.
    const std::int64_t usable_bytes = bytes - std::max(bytes / 8, 4 * page_bytes);
    result.removed_events = state.shrink_to(usable_bytes, asked_for, catalog());
    result.fits = state.used_bytes() <= bytes;
    const std::int64_t excess_bytes = state.bytes_of("page_count") - (usable_bytes + bytes) / 2;
    if (excess_bytes < page_bytes) return;
    state.database.execute("PRAGMA incremental_vacuum(" +
                           std::to_string(excess_bytes / page_bytes) + ')');
  });
  return result;
}

void Writer::follow(const CatalogRenewal& renewal) { state_->names.follow(renewal); }

bool Writer::commit() {
  bool is_blocked = false;
  attempt([&] {
    Database& database = state_->database;
    state_->flush(catalog());
    is_blocked = !database.try_commit();
    if (is_blocked) return;
    uncommitted_ = {};
    // A copy that lacks the WAL file must still show that there is a source, and that it is
    // unfinished.
    const std::size_t sources = catalog().sources.size();
    if (std::exchange(state_->checkpointed_sources, sources) < sources)
      database.try_execute("PRAGMA wal_checkpoint(PASSIVE)");
    database.execute("BEGIN");
  });
  return !is_blocked;
}

void Writer::finish() {
  Database& database = state_->database;
  database.wait_for_locks(std::chrono::minutes{1});
  attempt([&] {
    state_->flush(catalog());
    database.execute("COMMIT");
  });
  if (!uncommitted_.cause.empty() && has_lost_its_name(database)) {
    // Ending the log would remove that of the file which has the name now.
    if (std::error_code unknown; !exists(database.path(), unknown)) remove_journal(database.path());
    state_.reset();
    return;
  }
  database.wait_for_locks(std::chrono::seconds{2});
  if (!uncommitted_.cause.empty()) {
    // There may be room again by now.
    database.try_execute(
        "DELETE FROM open_span; "
        "UPDATE source_health SET message = 'the trace could not be written to the end' "
        "WHERE cause = 'still-recording'; INSERT INTO source_health SELECT id, 'dropped', " +
        std::to_string(uncommitted_.events + uncommitted_.steps) + ", '" +
        std::to_string(uncommitted_.steps) +
        " steps and their events could not be written', 'write-failed', 'loss' FROM source LIMIT "
        "1");
  }
  // A reader that has the file open prevents this. The file is whole all the same.
  database.try_execute("PRAGMA journal_mode = DELETE");
  state_.reset();
}

}  // namespace stepscope::trace
