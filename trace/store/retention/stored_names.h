#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "trace/model/catalog_renewal.h"
#include "trace/store/insert.h"

namespace stepscope::trace {

// The texts, sites and argument sets of a trace whose events come and go. Each is written when a
// row first refers to it, and deleted once none does. So the file has ids of its own, which are
// used again and may have gaps, and a value that the catalog forgot may be stored twice. All that
// this class keeps for a stored value is a count of the rows that refer to it.
class StoredNames {
 public:
  StoredNames(Database& database, const Catalog& catalog)
      : database_{&database}, catalog_{&catalog}, tables_{database, database, database} {}

  // For a row that is about to be written. Replaces the catalog's ids with the file's.
  template <class Row>
  Row store(Row row) {
    store_in_place(row);
    return row;
  }
  template <class Row>
  void store_in_place(Row& row) {
    for_each_name(row, [this](auto& id) { this->use(id); });
  }

  // For one that has the file's ids already, having been read since the last `delete_unused`.
  template <class Row>
  void store_again(Row row) {
    for_each_name(row, [this](auto id) { this->count(id, 1); });
  }

  // For rows that are about to be deleted: " FROM ... WHERE ..."
  template <class Row>
  void release(const std::string& rows) {
    database_->scan(name_columns<Row>(), rows,
                    [this](const ScannedRow& names) { release_row<Row>(names); });
  }

  void delete_unused();
  // Call it once all others have kept their ids.
  void follow(const CatalogRenewal& renewal);

  // About how much has been written in all.
  std::int64_t written_bytes() const { return written_bytes_; }

 private:
  template <class Id, class Row>
  struct Stored {
    explicit Stored(Database& database) : insert{database} {}

    Insert<Row> insert;
    std::vector<Id> file_ids;            // By the catalog's id. 0 if it is not stored.
    std::vector<std::uint32_t> uses{0};  // By the file's id.
    std::vector<Id> unused;              // Their uses fell to 0, and may have risen since.
    std::vector<Id> free;                // The lowest last.
  };

  auto& table_for(TextId) { return std::get<0>(tables_); }
  auto& table_for(SiteId) { return std::get<1>(tables_); }
  auto& table_for(ArgumentsId) { return std::get<2>(tables_); }

  template <class Id>
  void use(Id& id) {
    if (id == Id{}) return;
    const std::vector<Id>& file_ids = table_for(id).file_ids;
    const auto index = static_cast<std::size_t>(id);
    id = index < file_ids.size() && file_ids[index] != Id{} ? file_ids[index] : write(id);
    count(id, 1);
  }

  template <class Id>
  void count(Id id, int change) {
    auto& table = table_for(id);
    const auto index = static_cast<std::size_t>(id);
    // A count that has reached the top stays there.
    if (index == 0 || index >= table.uses.size() || table.uses[index] == UINT32_MAX) return;
    if ((table.uses[index] += change) == 0) table.unused.push_back(id);
  }

  template <class Row>
  static std::string name_columns() {
    std::string columns;
    table_of<Row>.for_each_column([&](const auto& column) {
      if constexpr (is_name<decltype(Row{}.*column.field)>) columns.append(column.name) += ',';
    });
    // A row may have no names at all.
    return columns + '0';
  }

  // `names` is a Statement or a ScannedRow, of the `name_columns`.
  template <class Row>
  void release_row(const auto& names) {
    Row types;
    for_each_name(types, [&, column = 0]<class Id>(Id) mutable {
      this->count(static_cast<Id>(names.integer(column++)), -1);
    });
  }

  TextId write(TextId id);
  SiteId write(SiteId id);
  ArgumentsId write(ArgumentsId id);
  template <class Id, class Row>
  Id write(Id id, const Row& row);
  template <class Id, class Row>
  void delete_unused(Stored<Id, Row>& table);

  Database* database_;
  const Catalog* catalog_;
  std::tuple<Stored<TextId, TextRow>, Stored<SiteId, Site>, Stored<ArgumentsId, Arguments>> tables_;
  std::int64_t written_bytes_ = 0;
};

}  // namespace stepscope::trace
