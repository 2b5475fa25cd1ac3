#include "trace/store/sqlite.h"

#include <sqlite3.h>

#include <cstring>
#include <exception>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/output_file.h"
#include "trace/store/claim.h"
#include "trace/store/lockless_files.h"

namespace stepscope::trace {
namespace {

constexpr int lock_wait_ms = 5000;
// Without locks, a reader also waits for other readers.
constexpr int turn_wait_ms = 60'000;

std::string file_uri(const std::filesystem::path& path, std::string_view options) {
  std::string uri = "file://";
  for (const char character : std::filesystem::absolute(path).string()) {
    switch (character) {
      case '%': uri += "%25"; break;
      case '?': uri += "%3F"; break;
      case '#': uri += "%23"; break;
      default: uri += character;
    }
  }
  return uri.append(options);
}

}  // namespace

struct Database::Scan {
  const std::function<void(const ScannedRow&)>* visit = nullptr;
  std::exception_ptr failure;
};

bool ScannedRow::is_null(int column) const {
  return sqlite3_value_type(values_[column]) == SQLITE_NULL;
}

std::int64_t ScannedRow::integer(int column) const { return sqlite3_value_int64(values_[column]); }

double ScannedRow::real(int column) const { return sqlite3_value_double(values_[column]); }

std::string_view ScannedRow::text(int column) const {
  const auto* characters = reinterpret_cast<const char*>(sqlite3_value_text(values_[column]));
  if (characters == nullptr) return {};
  return {characters, static_cast<std::size_t>(sqlite3_value_bytes(values_[column]))};
}

Database::Database(std::filesystem::path path, Access access)
    : path_{std::move(path)}, handle_{nullptr, sqlite3_close_v2} {
  const int flags =
      access == Access::create ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  open("", flags);
  if (lacks_locks(handle()) || (!is_on_a_local_disk(path_) && keeps_locks_to_itself(path_))) {
    vfs_ = lockless_vfs();
    open("", flags);
  }
  if (access == Access::create) return;
  // A writer without a log was killed in a commit. Only a writer can undo the half that it did.
  // A living one whose locks do not reach this host looks the same, and is waited for.
  const auto finds_half_a_commit = [this] {
    return !try_execute("PRAGMA schema_version") &&
           sqlite3_extended_errcode(handle()) == SQLITE_READONLY_ROLLBACK;
  };
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds{lock_wait_ms};
  while (finds_half_a_commit()) {
    if (is_being_written(path_) && Claim::is_from_elsewhere(claim_path(path_, "writer"))) {
      if (std::chrono::steady_clock::now() > deadline)
        throw Error{path_, "its recorder on another host is in the middle of a commit; try again"};
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
      continue;
    }
    open("", SQLITE_OPEN_READWRITE);
    try_execute("PRAGMA schema_version");
    open("", SQLITE_OPEN_READONLY);
    break;
  }
  if (!try_execute("PRAGMA schema_version")) {
    const int code = sqlite3_errcode(handle());
    if (code != SQLITE_CANTOPEN && code != SQLITE_READONLY) fail();
    open_without_shared_log();
  }
  sqlite3_db_config(handle(), SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  sqlite3_db_config(handle(), SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
}

// A file that is still in WAL mode keeps the log's index in a side file, which needs locks and a
// folder that can be written. In exclusive mode the index is in this process's memory.
void Database::open_without_shared_log() {
  if (std::error_code unknown; std::filesystem::exists(past_links(path_) += "-wal", unknown)) {
    vfs_ = lockless_vfs();
    open("", SQLITE_OPEN_READONLY);
    sqlite3_db_config(handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    if (try_execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA schema_version")) return;
  }
  open("?immutable=1", SQLITE_OPEN_READONLY);
}

void Database::open(std::string_view uri_options, int flags) {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(file_uri(path_, uri_options).c_str(), &opened,
                                     flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, vfs_);
  handle_.reset(opened);
  if (status != SQLITE_OK) fail();
  sqlite3_busy_timeout(opened, has_locks() ? lock_wait_ms : turn_wait_ms);
}

bool Database::try_execute(const std::string& statements) {
  return sqlite3_exec(handle_.get(), statements.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK;
}

void Database::execute(const std::string& statements) {
  if (!try_execute(statements)) fail();
}

bool Database::try_commit() {
  if (try_execute("COMMIT")) return true;
  if (sqlite3_errcode(handle()) != SQLITE_BUSY) fail();
  return false;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the connection.
void Database::wait_for_locks(std::chrono::milliseconds longest) {
  sqlite3_busy_timeout(handle(), static_cast<int>(longest.count()));
}

std::int64_t Database::query_integer(std::string_view query) {
  Statement statement{*this, query};
  return statement.next_row() ? statement.integer(0) : 0;
}

// An aggregate function is handed each row's values at once, without leaving SQLite's loop. It is
// made only once, since replacing a function has every statement prepared anew.
void Database::scan(const std::string& columns, const std::string& rows,
                    const std::function<void(const ScannedRow&)>& visit) {
  if (!scan_) {
    scan_ = std::make_shared<Scan>();
    const auto visit_row = [](sqlite3_context* context, int /*count*/, sqlite3_value** values) {
      Scan& scan = *static_cast<Scan*>(sqlite3_user_data(context));
      try {
        (*scan.visit)(ScannedRow{values});
      } catch (...) {
        scan.failure = std::current_exception();
        sqlite3_result_error_code(context, SQLITE_ABORT);
      }
    };
    const int status =
        sqlite3_create_function(handle(), "visit_row", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                scan_.get(), nullptr, visit_row, [](sqlite3_context*) {});
    if (status != SQLITE_OK) fail();
  }
  const Statement all{*this, "SELECT visit_row(" + columns + ')' + rows};
  const Scan outer = std::exchange(*scan_, {.visit = &visit});
  const int status = sqlite3_step(all.handle());
  const Scan done = std::exchange(*scan_, outer);
  if (done.failure) std::rethrow_exception(done.failure);
  if (status != SQLITE_ROW) fail();
}

void Database::scan(const std::string& table, const std::string& columns, std::int64_t first_row,
                    std::int64_t last_row, const std::function<void(const ScannedRow&)>& visit) {
  scan(columns,
       " FROM " + table + " NOT INDEXED WHERE rowid BETWEEN " + std::to_string(first_row) +
           " AND " + std::to_string(last_row),
       visit);
}

// A reader keeps writers out, except in WAL mode. The path may also have come to name another file.
std::unique_ptr<Database> Database::twin() try {
  if (query_integer("SELECT journal_mode = 'wal' FROM pragma_journal_mode") != 0) return nullptr;
  if (!has_locks() && may_be_written(path_)) return nullptr;  // It would wait for our turn.
  auto other = std::make_unique<Database>(path_, Access::read_only);
  other->execute("BEGIN; PRAGMA schema_version");
  int has_moved = 1;
  sqlite3_file_control(handle(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
  if (has_moved != 0) return nullptr;
  return other;
} catch (const Error&) {
  return nullptr;
}

void Database::fail() const {
  std::string cause = sqlite3_errmsg(handle());
  const int code = sqlite3_errcode(handle());
  const int system_error = sqlite3_system_errno(handle());
  if (system_error != 0 && (code == SQLITE_CANTOPEN || code == SQLITE_IOERR)) {
    cause += std::string{": "} + std::strerror(system_error);
  }
  throw Error{path_, cause};
}

Statement::Statement(Database& database, std::string_view sql)
    : database_{&database}, handle_{nullptr, sqlite3_finalize} {
  sqlite3_stmt* prepared = nullptr;
  const int status = sqlite3_prepare_v2(database.handle(), sql.data(), static_cast<int>(sql.size()),
                                        &prepared, nullptr);
  handle_.reset(prepared);
  if (status != SQLITE_OK) database.fail();
}

void Statement::bind(int parameter, std::int64_t value) {
  sqlite3_bind_int64(handle_.get(), parameter + 1, value);
}

void Statement::bind(int parameter, double value) {
  sqlite3_bind_double(handle_.get(), parameter + 1, value);
}

void Statement::bind(int parameter, std::string_view value) {
  const int status =
      sqlite3_bind_text64(handle_.get(), parameter + 1, value.empty() ? "" : value.data(),
                          value.size(), SQLITE_STATIC, SQLITE_UTF8);
  if (status != SQLITE_OK) database_->fail();
}

void Statement::bind_null(int parameter) { sqlite3_bind_null(handle_.get(), parameter + 1); }

void Statement::run() {
  sqlite3_step(handle());
  if (sqlite3_reset(handle()) != SQLITE_OK) database_->fail();
}

bool Statement::next_row() {
  const int status = sqlite3_step(handle());
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_->fail();
  return status == SQLITE_ROW;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the statement.
void Statement::reset() { sqlite3_reset(handle()); }

bool Statement::is_null(int column) const {
  return sqlite3_column_type(handle(), column) == SQLITE_NULL;
}

std::int64_t Statement::integer(int column) const { return sqlite3_column_int64(handle(), column); }

double Statement::real(int column) const { return sqlite3_column_double(handle(), column); }

std::string_view Statement::text(int column) const {
  const auto* characters = reinterpret_cast<const char*>(sqlite3_column_text(handle(), column));
  if (characters == nullptr) return {};
  return {characters, static_cast<std::size_t>(sqlite3_column_bytes(handle(), column))};
}

}  // namespace stepscope::trace
