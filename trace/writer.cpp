#include "trace/writer.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "trace/catalog_writer.h"
#include "trace/insert.h"
#include "trace/schema.h"

namespace stepscope::trace {
namespace {

constexpr std::size_t rows_per_insert = 64;
constexpr std::int64_t rows_per_range = 65536;

// Batches the rows of one event table, and notes which stretch of time they hold.
template <class Event>
class EventWriter {
 public:
  explicit EventWriter(Database& database)
      : insert_batch_{database, rows_per_insert}, insert_one_{database}, insert_range_{database} {}

  void add(const Event& event, SourceId source) {
    const std::int64_t start_ns = time_of(event);
    const std::int64_t end_ns = start_ns + duration_of(event);
    ++row_count_;
    const RowRange alone{table_of<Event>.name, source, row_count_, row_count_, start_ns, end_ns};
    RowRange& range = open_ranges_.try_emplace(source, alone).first->second;
    range.last_row = row_count_;
    range.start_ns = std::min(range.start_ns, start_ns);
    range.end_ns = std::max(range.end_ns, end_ns);

    pending_.push_back(event);
    if (pending_.size() == rows_per_insert) {
      insert_batch_(pending_);
      pending_.clear();
    }
    if (row_count_ % rows_per_range == 0) flush();
  }

  void flush() {
    for (const Event& event : pending_) insert_one_(event);
    pending_.clear();
    for (const auto& [source, range] : open_ranges_) {
      // Steps have an index instead, since their rows may be withdrawn.
      if (!std::is_same_v<Event, Step>) insert_range_(range);
      std::int64_t& first_ns = first_ns_.try_emplace(source, range.start_ns).first->second;
      first_ns = std::min(first_ns, range.start_ns);
    }
    open_ranges_.clear();
  }

  // The time of each source's earliest row, as of the last flush.
  const std::map<SourceId, std::int64_t>& first_ns() const { return first_ns_; }

 private:
  Insert<Event> insert_batch_;
  Insert<Event> insert_one_;
  Insert<RowRange> insert_range_;
  std::vector<Event> pending_;
  std::int64_t row_count_ = 0;
  std::map<SourceId, RowRange> open_ranges_;
  std::map<SourceId, std::int64_t> first_ns_;
};

Database create_trace(const std::filesystem::path& path, Writer::Mode mode) {
  Database database{path, Database::Access::create};
  // Larger pages than the default mean fewer system calls for each row.
  database.execute("PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL");
  database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
  create_schema(database);
  // Before any WAL, so that the file's own header marks it as a trace from the start.
  database.execute("COMMIT");
  if (mode == Writer::Mode::live) {
    // Where the file system cannot do WAL, the ordinary journal stays.
    database.execute(
        "PRAGMA journal_mode = DELETE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
  }
  database.execute("BEGIN");
  return database;
}

}  // namespace

struct Writer::State {
  State(const std::filesystem::path& path, Mode mode) : database{create_trace(path, mode)} {}

  template <class Event>
  void add(const Event& event, const Catalog& catalog) {
    std::get<EventWriter<Event>>(events).add(event, catalog.source_of(event));
  }

  void flush(const Catalog& catalog) {
    std::apply([](auto&... each) { (each.flush(), ...); }, events);
    catalog_writer.write(catalog);
    write_clocks(catalog);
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
    if (stepping.contains(id)) return id;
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

  Database database;
  CatalogWriter catalog_writer{database};
  std::tuple<EventWriter<Span>, EventWriter<GpuEvent>, EventWriter<MemoryEvent>,
             EventWriter<CounterSample>, EventWriter<Step>, EventWriter<Compile>>
      events{database, database, database, database, database, database};
  std::map<SourceId, std::optional<ClockRow>> stored_clocks;
};

Writer::Writer(const std::filesystem::path& path, Mode mode)
    : state_{std::make_unique<State>(path, mode)} {}

Writer::~Writer() = default;

void Writer::add(const Span& span) { state_->add(span, catalog()); }
void Writer::add(const GpuEvent& event) { state_->add(event, catalog()); }
void Writer::add(const MemoryEvent& event) { state_->add(event, catalog()); }
void Writer::add(const CounterSample& sample) { state_->add(sample, catalog()); }
void Writer::add(const Step& step) { state_->add(step, catalog()); }
void Writer::add(const Compile& compile) { state_->add(compile, catalog()); }

void Writer::withdraw_steps(const Step& first) {
  std::get<EventWriter<Step>>(state_->events).flush();
  Statement remove{state_->database,
                   "DELETE FROM step WHERE source = ? AND start_ns >= ? AND number >= ?"};
  remove.bind(0, static_cast<std::int64_t>(first.source));
  remove.bind(1, first.start_ns);
  remove.bind(2, first.number);
  remove.run();
}

void Writer::commit() {
  const bool has_new_source = state_->stored_clocks.size() < catalog().sources.size();
  state_->flush(catalog());
  state_->database.execute("COMMIT");
  // A copy that lacks the WAL file must still show that there is a source, and that it is
  // unfinished.
  if (has_new_source) state_->database.try_execute("PRAGMA wal_checkpoint(PASSIVE)");
  state_->database.execute("BEGIN");
}

void Writer::finish() {
  state_->flush(catalog());
  state_->database.execute("COMMIT");
  // A reader that has the file open prevents this. The file is whole all the same.
  state_->database.try_execute("PRAGMA journal_mode = DELETE");
  state_.reset();
}

}  // namespace stepscope::trace
