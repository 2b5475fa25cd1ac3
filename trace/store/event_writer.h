#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "trace/store/insert.h"
#include "trace/store/row_batch.h"

namespace stepscope::trace {

// What the writers of all event tables share.
struct EventTables {
  Database& database;
  std::size_t range_count = 0;
};

// Like RowBatch, for the tables that have an index or more than integers. Their rows are few.
template <class Row>
class BoundBatch {
 public:
  BoundBatch(Database& database, const std::string& /*table*/)
      : insert_all_{database, rows_per_insert}, insert_one_{database} {}

  void add(const Row& row) {
    rows_.push_back(row);
    if (rows_.size() < rows_per_insert) return;
    insert_all_(rows_);
    rows_.clear();
  }

  void insert() {
    for (const Row& row : rows_) insert_one_(row);
    rows_.clear();
  }

 private:
  static constexpr std::size_t rows_per_insert = 64;

  Insert<Row> insert_all_;
  Insert<Row> insert_one_;
  std::vector<Row> rows_;
};

// Batches the rows of one event table. For detail, it notes which stretch of time they hold.
template <class Event>
class EventWriter {
 public:
  explicit EventWriter(EventTables& tables)
      : tables_{&tables},
        batch_{tables.database, std::string{table_of<Event>.name}},
        insert_range_{tables.database} {}

  void add(const Event& event, SourceId source) {
    const std::int64_t start_ns = time_of(event);
    const std::int64_t end_ns = start_ns + duration_of(event);
    ++last_row_;
    const auto [entry, is_new] = open_ranges_.try_emplace(source);
    auto& [id, range, is_stored] = entry->second;
    if (is_new) range = {table_of<Event>.name, source, last_row_, 0, 0, start_ns, end_ns};
    range.last_row = last_row_;
    ++range.row_count;
    range.start_ns = std::min(range.start_ns, start_ns);
    range.end_ns = std::max(range.end_ns, end_ns);
    is_stored = false;

    batch_.add(event);
    if (++rows_in_open_ranges_ == rows_per_range) close_ranges();
  }

  void flush() {
    batch_.insert();
    for (auto& [source, open] : open_ranges_) {
      if (std::exchange(open.is_stored, true)) continue;
      if (is_detail<Event> && open.id == 0) open.id = ++tables_->range_count;
      if (is_detail<Event>) insert_range_(open.id, open.range);
      std::int64_t& first_ns = first_ns_.try_emplace(source, open.range.start_ns).first->second;
      first_ns = std::min(first_ns, open.range.start_ns);
    }
  }

  // Later rows go into new ranges, so others may change or remove those that there are.
  void close_ranges() {
    flush();
    open_ranges_.clear();
    rows_in_open_ranges_ = 0;
  }

  // SQLite numbers a row after the last that is left. The ranges must be closed.
  void note_removals() {
    last_row_ = tables_->database.query_integer("SELECT max(rowid) FROM " +
                                                std::string{table_of<Event>.name});
  }

  // The time of each source's earliest row, as of the last flush.
  const std::map<SourceId, std::int64_t>& first_ns() const { return first_ns_; }

 private:
  static constexpr std::int64_t rows_per_range = 4096;

  struct OpenRange {
    std::size_t id = 0;
    RowRange range;
    bool is_stored = false;
  };

  EventTables* tables_;
  std::conditional_t<is_detail<Event>, RowBatch, BoundBatch<Event>> batch_;
  Insert<RowRange> insert_range_;
  std::int64_t last_row_ = 0;
  std::int64_t rows_in_open_ranges_ = 0;
  std::map<SourceId, OpenRange> open_ranges_;
  std::map<SourceId, std::int64_t> first_ns_;
};

}  // namespace stepscope::trace
