// A thin layer over SQLite: ownership, and errors that name the file.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;
struct sqlite3_value;

namespace stepscope::trace {

// Valid only while it is being visited. Columns count from 0.
class ScannedRow {
 public:
  explicit ScannedRow(sqlite3_value** values) : values_{values} {}

  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  double real(int column) const;
  std::string_view text(int column) const;

 private:
  sqlite3_value** values_;
};

class Database {
 public:
  enum class Access { read_only, create };

  Database(std::filesystem::path path, Access access);

  void execute(const std::string& statements);
  // For what may fail harmlessly, such as a change of journal while someone is reading.
  bool try_execute(const std::string& statements);
  // Returns false, and leaves the transaction open, if a reader is in the way.
  bool try_commit();
  void wait_for_locks(std::chrono::milliseconds longest);
  std::int64_t query_integer(std::string_view query);
  // Visits the rows that " FROM ... WHERE ..." gives, in about half the time that a Statement
  // takes.
  void scan(const std::string& columns, const std::string& rows,
            const std::function<void(const ScannedRow&)>& visit);
  // Those from one rowid to another, both included, in order.
  void scan(const std::string& table, const std::string& columns, std::int64_t first_row,
            std::int64_t last_row, const std::function<void(const ScannedRow&)>& visit);

  // Another reader that sees just what this one's open transaction does, if that can be had.
  std::unique_ptr<Database> twin();

  [[noreturn]] void fail() const;
  sqlite3* handle() const { return handle_.get(); }
  const std::filesystem::path& path() const { return path_; }
  bool has_locks() const { return vfs_ == nullptr; }

 private:
  struct Scan;

  void open(std::string_view uri_options, int flags);
  void open_without_shared_log();

  std::filesystem::path path_;
  const char* vfs_ = nullptr;   // Null for SQLite's usual one.
  std::shared_ptr<Scan> scan_;  // From the first scan on.
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

// Parameters and columns both count from 0.
class Statement {
 public:
  Statement(Database& database, std::string_view sql);

  void bind(int parameter, std::int64_t value);
  void bind(int parameter, double value);
  void bind(int parameter, std::string_view value);  // Must stay alive until run().
  void bind_null(int parameter);

  void run();
  bool next_row();
  // After next_row(), so that it can be bound anew.
  void reset();

  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  double real(int column) const;
  std::string_view text(int column) const;  // Valid until the next row.

  sqlite3_stmt* handle() const { return handle_.get(); }

 private:
  Database* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace stepscope::trace
