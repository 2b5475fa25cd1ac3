// Inserts rows of integers in half the time that binding them to a statement takes.
//
// Most of an ordinary insert goes into handling the values one by one. But for `INSERT INTO a
// SELECT * FROM b`, between tables that are alike, SQLite copies each row as it is stored. So a
// batch is laid out as the one page of such a table, in a database in memory, and copied from
// there. The trace itself is written by SQLite alone. For the layout of a page, see
// https://sqlite.org/fileformat2.html, "B-tree Pages" and "Record Format".
#pragma once

#include <endian.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "trace/store/sqlite.h"
#include "trace/store/tables.h"

namespace stepscope::trace {

// Gives the connection the database in memory. It and every RowBatch must be made outside a
// transaction, since SQLite holds on to a page that it has changed.
void prepare_row_batches(Database& database);

class RowBatch {
 public:
  // The table may have no index and no key.
  RowBatch(Database& database, const std::string& table);

  template <class Row>
  [[gnu::flatten]] void add(const Row& row) {
    constexpr int columns = table_of<Row>.column_count;
    static_assert(1 + 9 * columns < 128, "a record's length must fit in one byte");
    if (header_bytes + 2 * starts_.size() + used_bytes_ + room_for_a_row > page_bytes) insert();

    // A cell has its record's length, its rowid, the length of the types, the types and the values.
    std::uint8_t* const cell = &cells_[used_bytes_];
    std::uint8_t* type = cell + 4;
    std::uint8_t* end = type + columns;
    table_of<Row>.for_each_column([&](const auto& column) {
      *type++ = append(integer_of(row.*column.field), column.absent_is_null, end);
    });
    const std::size_t rowid = first_rowid_ + starts_.size();
    cell[0] = static_cast<std::uint8_t>(end - cell - 3);
    cell[1] = static_cast<std::uint8_t>(0x80 | rowid >> 7);
    cell[2] = static_cast<std::uint8_t>(rowid & 0x7f);
    cell[3] = 1 + columns;
    starts_.push_back(static_cast<std::uint16_t>(used_bytes_));
    used_bytes_ += end - cell;
  }

  // Appends the rows that wait to the table, in order. `add` does so whenever the page is full.
  void insert();

  static constexpr std::size_t page_bytes = 32768;

 private:
  static constexpr std::size_t header_bytes = 8;
  static constexpr std::size_t room_for_a_row = 144;

  template <class Field>
  static std::int64_t integer_of(Field field) {
    static_assert(!StoredAsText<Field> && !std::is_floating_point_v<Field>);
    return static_cast<std::int64_t>(field);
  }

  // Writes the value in the fewest bytes, as SQLite would, and returns its serial type.
  static std::uint8_t append(std::int64_t value, bool absent_is_null, std::uint8_t*& end) {
    if (absent_is_null && value == absent) return 0;
    if (value == 0 || value == 1) return static_cast<std::uint8_t>(8 + value);
    static constexpr std::array<std::uint8_t, 8> types{1, 2, 3, 4, 5, 5, 6, 6};
    static constexpr std::array<std::uint8_t, 8> lengths{1, 2, 3, 4, 6, 6, 8, 8};
    const auto bits = static_cast<std::uint64_t>(value);
    const auto more_bytes = static_cast<std::size_t>(std::bit_width(value < 0 ? ~bits : bits)) / 8;
    const std::uint64_t stored = htobe64(bits << (64 - 8 * lengths[more_bytes]));
    std::memcpy(end, &stored, sizeof stored);
    end += lengths[more_bytes];
    return types[more_bytes];
  }

  void write_page();
  bool is_page_seen();

  Database* database_;
  std::int64_t page_number_;
  Statement read_first_rowid_;
  Statement copy_;
  std::vector<std::uint8_t> cells_ = std::vector<std::uint8_t>(page_bytes);
  std::size_t used_bytes_ = 0;
  std::vector<std::uint16_t> starts_;  // Of each row in `cells_`.
  // From 128 on, a rowid takes two bytes. The last bit tells a batch from the one before.
  std::size_t first_rowid_ = 128;
};

}  // namespace stepscope::trace
