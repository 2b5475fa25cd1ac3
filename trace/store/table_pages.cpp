#include "trace/store/table_pages.h"

#include <endian.h>
#include <sqlite3.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace stepscope::trace {
namespace {

constexpr std::uint8_t interior_page = 5;
constexpr std::uint8_t leaf_page = 13;
constexpr int deepest = 20;
// Zeros after a page, so that a cell that begins in it can be read first and checked afterwards.
constexpr std::size_t padding_bytes = 256;

std::uint64_t eight_bytes_at(const std::uint8_t* at) {
  std::uint64_t stored = 0;
  std::memcpy(&stored, at, sizeof stored);
  return be64toh(stored);
}

std::size_t number_at(const std::uint8_t* at, int bytes) {
  return eight_bytes_at(at) >> (64 - 8 * bytes);
}

// Negative for one of nine bytes, which no trace is long enough to have.
std::int64_t take_rowid(const std::uint8_t*& at) {
  std::int64_t rowid = 0;
  for (int count = 0; count < 8; ++count) {
    rowid = rowid << 7 | (*at & 0x7f);
    if (*at++ < 0x80) return rowid;
  }
  return -1;
}

// A record has the length of its types, a serial type for each column, and the values. Returns its
// end, or null unless it has just these columns, and only integers and NULLs in them.
const std::uint8_t* read_record(const std::uint8_t* record, int columns, IntegerRow& row) {
  static constexpr std::array<std::uint8_t, 10> lengths{0, 1, 2, 3, 4, 6, 8, 0, 0, 0};
  constexpr std::uint8_t real = 7;
  constexpr std::uint8_t one = 9;
  if (record[0] != 1 + columns) return nullptr;
  const std::uint8_t* value = record + 1 + columns;
  std::uint32_t nulls = 0;
  for (int column = 0; column < columns; ++column) {
    const std::uint8_t type = record[1 + column];
    if (type == real || type > one) return nullptr;
    const int length = lengths[type];
    const auto leading = static_cast<std::int64_t>(eight_bytes_at(value));
    row.values[column] = length > 0 ? leading >> (64 - 8 * length) : type / one;
    nulls |= static_cast<std::uint32_t>(type == 0) << column;
    value += length;
  }
  row.nulls = nulls;
  return value;
}

class TreeWalk {
 public:
  enum class Outcome : std::uint8_t { goes_on, done, stuck };

  TreeWalk(Database& database, int columns, std::int64_t first_row, std::int64_t last_row,
           const std::function<void(std::span<const IntegerRow>)>& visit)
      : page_bytes_{static_cast<std::size_t>(database.query_integer("PRAGMA page_size"))},
        columns_{columns},
        first_row_{first_row},
        last_row_{last_row},
        visit_{visit},
        page_(page_bytes_ + padding_bytes) {
    sqlite3_file_control(database.handle(), "main", SQLITE_FCNTL_FILE_POINTER,
                         static_cast<void*>(&file_));
  }

  Outcome walk(std::int64_t root) {
    // Each is a page and its depth, and the last comes next.
    for (pending_ = {{root, 0}}; !pending_.empty();) {
      const auto [number, depth] = pending_.back();
      pending_.pop_back();
      if (depth > deepest || !load(number)) return Outcome::stuck;
      const Outcome outcome = page_[0] == leaf_page ? read_leaf() : read_interior(depth);
      if (outcome != Outcome::goes_on) return outcome;
    }
    return Outcome::done;
  }

  std::int64_t first_unvisited_row() const {
    return passed_row_ < 0 ? first_row_ : std::max(first_row_, passed_row_ + 1);
  }

 private:
  bool load(std::int64_t number) {
    const auto bytes = static_cast<int>(page_bytes_);
    if (number < 1 || std::cmp_greater(number, UINT32_MAX) ||
        file_->pMethods->xRead(file_, page_.data(), bytes, (number - 1) * bytes) != SQLITE_OK) {
      return false;
    }
    header_bytes_ = page_[0] == leaf_page ? 8 : 12;
    cell_count_ = number_at(&page_[3], 2);
    return (page_[0] == leaf_page || page_[0] == interior_page) && cell_count_ > 0 &&
           header_bytes_ + 2 * cell_count_ <= page_bytes_;
  }

  // One that lies outside the page reads as zeros, which are no valid cell.
  const std::uint8_t* cell(std::size_t index) const {
    return &page_[std::min(number_at(&page_[header_bytes_ + 2 * index], 2), page_bytes_)];
  }

  // A cell has a child's page and the last rowid that may be in it. The header has the last child.
  Outcome read_interior(int depth) {
    pending_.emplace_back(number_at(&page_[8], 4), depth + 1);
    for (std::size_t index = cell_count_; index-- > 0;) {
      const std::uint8_t* key = cell(index) + 4;
      const std::int64_t last_in_child = take_rowid(key);
      if (last_in_child < 1) return Outcome::stuck;
      if (passed_row_ < 0 && last_in_child < first_row_) break;
      pending_.emplace_back(number_at(cell(index), 4), depth + 1);
    }
    return Outcome::goes_on;
  }

  // A cell has its record's length, its rowid and the record. Rowids must rise, so a damaged tree
  // cannot lead to a leaf twice.
  Outcome read_leaf() {
    rows_.resize(std::max(rows_.size(), cell_count_));
    std::size_t count = 0;
    std::int64_t latest_row = passed_row_;
    for (std::size_t index = 0; index < cell_count_ && latest_row < last_row_; ++index) {
      const std::uint8_t* record = cell(index);
      const std::uint8_t record_bytes = *record++;
      const std::int64_t rowid = take_rowid(record);
      const std::uint8_t* end = read_record(record, columns_, rows_[count]);
      if (rowid <= latest_row || end != record + record_bytes || end > &page_[page_bytes_])
        return Outcome::stuck;
      latest_row = rowid;
      if (rowid >= first_row_ && rowid <= last_row_) ++count;
    }
    visit_({rows_.data(), count});
    passed_row_ = latest_row;
    return passed_row_ < last_row_ ? Outcome::goes_on : Outcome::done;
  }

  sqlite3_file* file_ = nullptr;
  std::size_t page_bytes_;
  int columns_;
  std::int64_t first_row_;
  std::int64_t last_row_;
  const std::function<void(std::span<const IntegerRow>)>& visit_;
  std::vector<std::pair<std::int64_t, int>> pending_;
  std::vector<std::uint8_t> page_;
  std::size_t header_bytes_ = 0;
  std::size_t cell_count_ = 0;
  std::vector<IntegerRow> rows_;
  std::int64_t passed_row_ = -1;  // The last of the leaves that have been read.
};

// 0 if the table has other columns, or if its latest pages may be in a write-ahead log.
std::int64_t root_page(Database& database, const std::string& table, const std::string& columns) {
  Statement root{database,
                 "SELECT rootpage FROM main.sqlite_master WHERE type = 'table' AND name = ?1 "
                 "AND (SELECT journal_mode FROM pragma_journal_mode) != 'wal' "
                 "AND (SELECT group_concat(name, ', ') FROM pragma_table_xinfo(?1, 'main') "
                 "WHERE NOT pk AND NOT hidden) = ?2"};
  root.bind(0, std::string_view{table});
  root.bind(1, std::string_view{columns});
  return root.next_row() ? root.integer(0) : 0;
}

}  // namespace

std::optional<std::int64_t> read_table_pages(
    Database& database, const std::string& table, const std::string& columns,
    std::int64_t first_row, std::int64_t last_row,
    const std::function<void(std::span<const IntegerRow>)>& visit) {
  const auto count = static_cast<int>(std::ranges::count(columns, ',') + 1);
  if (count > std::ssize(IntegerRow{}.values) || last_row < 0) return first_row;
  TreeWalk tree{database, count, first_row, last_row, visit};
  if (tree.walk(root_page(database, table, columns)) == TreeWalk::Outcome::done) return {};
  return tree.first_unvisited_row();
}

}  // namespace stepscope::trace
