// Writes rows of the tables that tables.h defines.
#pragma once

#include <span>
#include <string>

#include "trace/store/sqlite.h"
#include "trace/store/tables.h"

namespace stepscope::trace {

struct AtGivenPlaces {};
constexpr AtGivenPlaces at_given_places;

// A prepared statement that inserts a fixed number of rows.
template <class Row>
class Insert {
 public:
  explicit Insert(Database& database, std::size_t row_count = 1)
      : statement_{database, sql(row_count)} {}
  // Lets a table that is not keyed take rows with their rowid as the id.
  Insert(Database& database, AtGivenPlaces /*tag*/) : statement_{database, sql(1, true)} {}

  void operator()(std::span<const Row> rows) {
    int parameter = 0;
    for (const Row& row : rows) bind_row(parameter, row);
    statement_.run();
  }

  void operator()(const Row& row) { (*this)(std::span{&row, 1}); }

  // For a keyed table. Replaces the row that had this id.
  void operator()(std::size_t id, const Row& row) {
    statement_.bind(0, static_cast<std::int64_t>(id));
    int parameter = 1;
    bind_row(parameter, row);
    statement_.run();
  }

 private:
  static std::string sql(std::size_t row_count, bool has_rowid = false) {
    constexpr auto& table = table_of<Row>;
    std::string values = "(?";
    for (int column = table.keyed || has_rowid ? 0 : 1; column < table.column_count; ++column)
      values += ",?";
    values += ')';

    // OR FAIL spares SQLite a journal for undoing half of a statement with many rows.
    std::string text = table.keyed ? "INSERT OR REPLACE INTO " : "INSERT OR FAIL INTO ";
    text += table.name;
    if (has_rowid) text += "(rowid, " + column_names<Row>() + ')';
    text.append(" VALUES ").append(values);
    for (std::size_t row = 1; row < row_count; ++row) text.append(",").append(values);
    return text;
  }

  void bind_row(int& parameter, const Row& row) {
    table_of<Row>.for_each_column([&](const auto& column) {
      this->bind_field(parameter++, row.*column.field, column.absent_is_null);
    });
  }

  template <class Field>
  void bind_field(int parameter, const Field& field, [[maybe_unused]] bool absent_is_null) {
    if constexpr (StoredByName<Field>) {
      statement_.bind(parameter, name_of(field));
    } else if constexpr (StoredAsText<Field> || std::is_floating_point_v<Field>) {
      statement_.bind(parameter, field);
    } else if (const auto number = static_cast<std::int64_t>(field);
               absent_is_null && number == absent) {
      statement_.bind_null(parameter);
    } else {
      statement_.bind(parameter, number);
    }
  }

  Statement statement_;
};

}  // namespace stepscope::trace
