// Reads the tables of a database whose schema is not trusted, and which may be cut off.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/progress.h"
#include "base/scratch_file.h"
#include "importers/nsight/limits.h"
#include "trace/store/sqlite.h"

namespace stepscope::importers::nsight {

// Columns count from 0, in the order in which they were asked for. One that is missing is null.
class Row {
 public:
  explicit Row(const trace::Statement& statement) : statement_{statement} {}

  // Empty for null, and for text that is no number.
  std::optional<std::int64_t> integer(int column) const;
  // trace::absent for these, and for a negative number.
  std::int64_t count(int column) const;
  std::string_view text(int column) const { return statement_.text(column); }
  bool is_null(int column) const { return statement_.is_null(column); }

 private:
  const trace::Statement& statement_;
};

class ExportFile {
 public:
  ExportFile(const std::filesystem::path& path, Progress progress);

  // Only for a stored column of a plain table: nothing that the schema computes is ever run.
  bool has(const std::string& table, std::string_view column);

  // Does nothing for a missing table, and ends early in a damaged one.
  void scan(const std::string& table, std::initializer_list<std::string_view> columns,
            const std::function<void(const Row&)>& visit);

  // A column that holds a name or its id in StringIds. Empty if neither is there.
  std::string_view name(const Row& row, int column);
  std::string_view word(const Row& row, int column) {
    return name(row, column).substr(0, max_word_bytes);
  }

  const std::filesystem::path& path() const { return path_; }
  bool is_cut_off() const { return whole_pages_.has_value(); }
  const std::set<std::string>& unread_tables() const { return unread_tables_; }

 private:
  struct Schema {
    std::set<std::string> columns;  // In lower case.
    std::string row_id;             // The column that rows are stored by, if any.
  };

  std::filesystem::path readable_path();
  Schema schema_of(const std::string& table);
  bool next_row(const trace::Statement& statement, const std::string& table,
                std::uintmax_t& yielded);
  void open_strings();

  std::filesystem::path path_;
  Progress progress_;
  std::uintmax_t size_ = 0;
  std::optional<ScratchFile> whole_pages_;
  std::optional<trace::Database> database_;
  std::set<std::string> listed_tables_;
  std::set<std::string> unread_tables_;
  std::uint64_t row_count_ = 0;

  std::optional<trace::Statement> string_by_id_;
  std::uintmax_t string_bytes_ = 0;
  std::unordered_map<std::int64_t, std::string> strings_;
};

}  // namespace stepscope::importers::nsight
