#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "trace/store/row_decoder.h"
#include "trace/store/stacks/stack_fold.h"
#include "trace/store/table_pages.h"

namespace stepscope::trace {

inline bool is_usable(const StackSample& sample) { return is_sound(sample); }

bool is_usable(const auto& event) { return is_usable_time(time_of(event), duration_of(event)); }

// Visits a table's events from one rowid to another, both included, in order. Returns how many
// rows were damaged. `database` is read-only and in a transaction.
template <class Event>
std::int64_t scan_events(Database& database, const RowDecoder& decoder, std::int64_t first_row,
                         std::int64_t last_row, auto visit) {
  std::int64_t damaged_rows = 0;
  const auto take = [&](const auto& row) {
    if (Event event; decoder.decode(row, event) && is_usable(event)) {
      visit(event);
    } else {
      ++damaged_rows;
    }
  };
  const std::string table{table_of<Event>.name};
  const std::string columns = column_names<Event>();
  std::optional<std::int64_t> unread = first_row;
  if constexpr (is_detail<Event>) {
    unread = read_table_pages(database, table, columns, first_row, last_row,
                              [&](std::span<const IntegerRow> rows) {
                                for (const IntegerRow& row : rows) take(row);
                              });
  }
  if (unread) database.scan(table, columns, *unread, last_row, take);
  return damaged_rows;
}

}  // namespace stepscope::trace
