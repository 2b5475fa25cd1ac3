#include "trace/store/query.h"

#include <sqlite3.h>

#include <cstring>

#include "base/error.h"
#include "base/utf8.h"
#include "trace/store/schema.h"

namespace stepscope::trace {
namespace {

// The file may be a temporary copy of the user's input, so its name would only confuse.
[[noreturn]] void fail(const Database& database) {
  std::string message = std::string{"query: "} + sqlite3_errmsg(database.handle());
  if (message.find("no such table") != std::string::npos) {
    message +=
        "; the main views are spans, kernels, allocations, steps, counters, "
        "stack_samples and compiles";
  }
  throw Error{message};
}

Statement prepare(Database& database, std::string_view sql) {
  try {
    return {database, sql};
  } catch (const Error&) {
    fail(database);
  }
}

Statement prepare_reading(Database& database, const std::string& sql) {
  migrate(database);
  use_current_views(database);
  sqlite3_limit(database.handle(), SQLITE_LIMIT_ATTACHED, 0);
  Statement statement = prepare(database, sql);
  if (statement.handle() == nullptr) throw Error{"query: it is empty"};
  if (sqlite3_stmt_readonly(statement.handle()) == 0) {
    throw Error{"query: it would write, and inputs are never modified"};
  }
  const std::size_t used = std::strlen(sqlite3_sql(statement.handle()));
  if (used < sql.size() && prepare(database, sql.substr(used)).handle() != nullptr) {
    throw Error{"query: give one statement at a time"};
  }
  return statement;
}

}  // namespace

Query::Query(const std::filesystem::path& path, const std::string& sql)
    : database_{path, Database::Access::read_only}, statement_{prepare_reading(database_, sql)} {
  for (int column = 0; column < sqlite3_column_count(statement_.handle()); ++column) {
    columns_.push_back(to_utf8(sqlite3_column_name(statement_.handle(), column)));
  }
}

bool Query::next(std::vector<Value>& row) {
  const int status = sqlite3_step(statement_.handle());
  if (status == SQLITE_DONE) return false;
  if (status != SQLITE_ROW) fail(database_);

  row.clear();
  for (int column = 0; column < std::ssize(columns_); ++column) {
    switch (sqlite3_column_type(statement_.handle(), column)) {
      case SQLITE_NULL: row.emplace_back(); break;
      case SQLITE_INTEGER: row.emplace_back(statement_.integer(column)); break;
      case SQLITE_FLOAT: row.emplace_back(statement_.real(column)); break;
      default: row.emplace_back(to_utf8(statement_.text(column)));
    }
  }
  return true;
}

}  // namespace stepscope::trace
