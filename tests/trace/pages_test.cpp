// The code that knows SQLite's pages is held against SQLite itself.
#include <gmock/gmock.h>

#include <fstream>
#include <limits>
#include <random>

#include "tests/support/temporary_folder.h"
#include "trace/store/insert.h"
#include "trace/store/row_batch.h"
#include "trace/store/table_pages.h"

namespace stepscope::trace {
namespace {

using Limits = std::numeric_limits<std::int64_t>;
using Rows = std::vector<std::vector<std::optional<std::int64_t>>>;

constexpr std::int64_t row_count = 20'000;
constexpr std::int64_t page_bytes = 1024;  // Small, for a tree of three levels.

// Each field goes through the values on both sides of every power of two, of either sign.
Span span_of(std::int64_t number) {
  const auto value = [](std::int64_t at) {
    const auto near_a_power =
        static_cast<std::int64_t>((std::uint64_t{1} << at % 64) - at / 64 % 2);
    return at / 128 % 2 == 0 ? near_a_power : ~near_a_power;
  };
  return {value(number),     value(number / 3),    value(number + 128),
          value(number / 2), ThreadId{UINT32_MAX}, static_cast<SiteId>(number)};
}

void append(const auto& row, Rows& rows) {
  auto& values = rows.emplace_back();
  for (int column = 0; column < decltype(table_of<Span>)::column_count; ++column)
    values.push_back(row.is_null(column) ? std::nullopt : std::optional{row.integer(column)});
}

class Pages : public testing::Test {
 protected:
  Pages() { write<RowBatch>(path); }

  template <class Inserter>
  void write(const std::filesystem::path& file) const {
    Database database{file, Database::Access::create};
    database.execute("PRAGMA synchronous = OFF; PRAGMA page_size = " + std::to_string(page_bytes) +
                     "; CREATE TABLE span(" + columns + ')');
    prepare_row_batches(database);
    RowBatch batch{database, "span"};
    Insert<Span> insert{database};
    database.execute("BEGIN");
    for (std::int64_t number = 0; number < row_count; ++number) {
      if constexpr (std::is_same_v<Inserter, RowBatch>) {
        batch.add(span_of(number));
      } else {
        insert(span_of(number));
      }
      if (number % 3001 < 3) batch.insert();
    }
    batch.insert();
    database.execute("COMMIT");
  }

  Rows by_query(const std::filesystem::path& file, std::int64_t first = Limits::min(),
                std::int64_t last = Limits::max()) const {
    Rows rows;
    Database{file, Database::Access::read_only}.scan(
        "span", columns, first, last, [&](const ScannedRow& row) { append(row, rows); });
    return rows;
  }

  // Returns the rowid that is left to SQLite.
  std::optional<std::int64_t> by_pages(Rows& rows, std::int64_t first = Limits::min(),
                                       std::int64_t last = Limits::max()) const {
    Database database{path, Database::Access::read_only};
    database.execute("BEGIN; PRAGMA schema_version");
    return read_table_pages(database, "span", columns, first, last, [&](auto page) {
      for (const IntegerRow& row : page) append(row, rows);
    });
  }

  void tamper(const std::string& sql) const {
    Database{path, Database::Access::create}.execute("PRAGMA synchronous = OFF;" + sql);
  }

  test::TemporaryFolder folder;
  std::filesystem::path path = folder / "batched.sqlite";
  std::string columns = column_names<Span>();
};

TEST_F(Pages, BatchesStoreWhatBindingDoes) {
  const std::filesystem::path bound = folder / "bound.sqlite";
  write<Insert<Span>>(bound);
  const Rows rows = by_query(path);
  EXPECT_EQ(std::ssize(rows), row_count);
  EXPECT_TRUE(rows == by_query(bound));
  EXPECT_EQ(file_size(path), file_size(bound));
  Database database{path, Database::Access::read_only};
  EXPECT_EQ(database.query_integer("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
}

TEST_F(Pages, AnyRangeOfRowsReadsAsAQueryDoes) {
  tamper("DELETE FROM span WHERE rowid % 7 = 0 OR rowid BETWEEN 5000 AND 9000");
  const std::vector<std::int64_t> ends{Limits::min(), 1,      7,         4999,
                                       6000,          15'001, row_count, Limits::max()};
  for (const std::int64_t first : ends) {
    for (const std::int64_t last : ends) {
      if (last < 1) continue;
      Rows rows;
      EXPECT_EQ(by_pages(rows, first, last), std::nullopt);
      EXPECT_TRUE(rows == by_query(path, first, last)) << first << " to " << last;
    }
  }
}

TEST_F(Pages, WhatIsUnusualIsLeftToSqlite) {
  const char* const swap_columns =
      "DELETE FROM span WHERE rowid < 0; ALTER TABLE span RENAME site TO other;"
      "ALTER TABLE span RENAME thread TO site; ALTER TABLE span RENAME other TO thread";
  for (const char* change : {"UPDATE span SET site = 'text' WHERE rowid = 15000",
                             "UPDATE span SET site = 0.5 WHERE rowid = 12000",
                             "UPDATE span SET site = zeroblob(5000) WHERE rowid = 9000",
                             "UPDATE span SET rowid = -5 WHERE rowid = 1", swap_columns}) {
    tamper(change);
    Rows rows;
    const std::optional<std::int64_t> unread = by_pages(rows);
    ASSERT_TRUE(unread) << change;
    std::ranges::copy(by_query(path, *unread), std::back_inserter(rows));
    EXPECT_TRUE(rows == by_query(path)) << change;
  }
}

TEST_F(Pages, ALogIsLeftToSqlite) {
  Database writer{path, Database::Access::create};
  writer.execute("PRAGMA journal_mode = WAL; DELETE FROM span WHERE rowid = 1");
  Rows rows;
  EXPECT_EQ(by_pages(rows), Limits::min());
  EXPECT_TRUE(rows.empty());
}

// Most of the damage hits the heads of pages, which say where everything else is.
TEST_F(Pages, DamageNeverMakesItReadMoreThanThereIs) {
  tamper("DELETE FROM span WHERE rowid > 600; VACUUM");
  const auto pages = static_cast<std::int64_t>(file_size(path)) / page_bytes;
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same damage in each run.
  int refusals = 0;
  for (int round = 0; round < 300; ++round) {
    std::fstream file{path, std::ios::in | std::ios::out | std::ios::binary};
    const auto draw = [&](std::int64_t below) {
      return static_cast<std::int64_t>(random()) % below;
    };
    const std::int64_t page = round % 2 == 0 ? 1 : 1 + draw(pages - 1);
    const std::int64_t place = page * page_bytes + draw(round % 3 == 0 ? page_bytes : 24);
    const auto before = static_cast<char>(file.seekg(place).get());
    file.seekp(place).put(static_cast<char>(draw(256))).flush();
    Rows rows;
    if (by_pages(rows)) ++refusals;
    EXPECT_LE(rows.size(), 600);
    file.seekp(place).put(before);
  }
  EXPECT_GT(refusals, 50);
}

}  // namespace
}  // namespace stepscope::trace
