// Reads a table of integers straight from the file's pages, several times as fast as a query does.
//
// It knows only what a trace's own writer leaves behind. At anything else, such as a text in a
// column or a damaged page, it stops and leaves the rest to SQLite, which has the last word on what
// the file holds. For the layout of the pages, see https://sqlite.org/fileformat2.html.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "trace/store/sqlite.h"

namespace stepscope::trace {

// Reads like a ScannedRow.
struct IntegerRow {
  bool is_null(int column) const { return (nulls >> column & 1) != 0; }
  std::int64_t integer(int column) const { return values[column]; }

  std::array<std::int64_t, 14> values;
  std::uint32_t nulls;
};

// Visits the rows from one rowid to another, both included, in order and a page at a time. Returns
// the rowid from which SQLite must go on, if it must. `database` is read-only and in a transaction,
// and `columns` are all of the table's, as in "start_ns, duration_ns".
std::optional<std::int64_t> read_table_pages(
    Database& database, const std::string& table, const std::string& columns,
    std::int64_t first_row, std::int64_t last_row,
    const std::function<void(std::span<const IntegerRow>)>& visit);

}  // namespace stepscope::trace
