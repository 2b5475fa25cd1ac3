#include "trace/store/row_batch.h"

#include <sqlite3.h>

#include <span>
#include <utility>

#include "base/error.h"

static_assert(SQLITE_VERSION_NUMBER >= 3'036'000, "the recorder needs SQLite 3.36 or later");

namespace stepscope::trace {
namespace {

// Returns the number of the new table's page.
std::int64_t create_table_like(const std::string& table, Database& database) {
  const std::string columns =
      "SELECT group_concat(name || ' ' || type) FROM pragma_table_info('" + table + "', 'main')";
  Statement declared{database, columns};
  declared.next_row();
  const std::string definition = table + '(' + std::string{declared.text(0)} + ')';
  declared.reset();
  database.execute("CREATE TABLE batch." + definition);
  return database.query_integer("SELECT rootpage FROM batch.sqlite_master WHERE name = '" + table +
                                "'");
}

}  // namespace

// With no cache, SQLite reads a batch's page anew for each statement.
void prepare_row_batches(Database& database) {
  database.execute("ATTACH 'file:batch?vfs=memdb' AS batch; PRAGMA batch.page_size = " +
                   std::to_string(RowBatch::page_bytes) + "; PRAGMA batch.cache_size = 0");
}

// OR ROLLBACK spares SQLite a journal for undoing half of a statement.
RowBatch::RowBatch(Database& database, const std::string& table)
    : database_{&database},
      page_number_{create_table_like(table, database)},
      read_first_rowid_{database, "SELECT min(rowid) FROM batch." + table},
      copy_{database, "INSERT OR ROLLBACK INTO main." + table + " SELECT * FROM batch." + table} {}

// The header and the cells' places go at the start of the page, and the cells at its end.
void RowBatch::write_page() {
  constexpr std::uint8_t leaf_of_a_table = 13;
  const std::size_t first_cell = page_bytes - used_bytes_;
  std::vector<std::uint8_t> head(header_bytes + 2 * starts_.size());
  const auto put = [&](std::size_t at, std::size_t number) {
    const std::uint16_t stored = htobe16(static_cast<std::uint16_t>(number));
    std::memcpy(&head[at], &stored, sizeof stored);
  };
  head[0] = leaf_of_a_table;
  put(3, starts_.size());
  put(5, first_cell);
  for (std::size_t row = 0; row < starts_.size(); ++row)
    put(header_bytes + 2 * row, first_cell + starts_[row]);

  sqlite3_file* file = nullptr;
  sqlite3_file_control(database_->handle(), "batch", SQLITE_FCNTL_FILE_POINTER,
                       static_cast<void*>(&file));
  const auto write = [&](std::span<const std::uint8_t> bytes, std::size_t at) {
    const auto place = static_cast<std::int64_t>((page_number_ - 1) * page_bytes + at);
    if (file->pMethods->xWrite(file, bytes.data(), static_cast<int>(bytes.size()), place) != 0)
      throw Error{database_->path(), "out of memory"};
  };
  write(head, 0);
  write({cells_.data(), used_bytes_}, first_cell);
}

bool RowBatch::is_page_seen() {
  const bool is_seen =
      read_first_rowid_.next_row() && std::cmp_equal(read_first_rowid_.integer(0), first_rowid_);
  read_first_rowid_.reset();
  return is_seen;
}

void RowBatch::insert() {
  if (starts_.empty()) return;
  write_page();
  // Were SQLite to keep the page of the batch before, its rows would be stored twice.
  if (!is_page_seen()) {
    // Some builds of SQLite share one cache among all databases, and ignore the size of each.
    sqlite3_db_release_memory(database_->handle());
    if (!is_page_seen())
      throw Error{database_->path(), "SQLite did not read the rows that it was given"};
  }
  copy_.run();
  first_rowid_ ^= 1;
  used_bytes_ = 0;
  starts_.clear();
}

}  // namespace stepscope::trace
