#include "trace/store/journal.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "trace/store/claim.h"

namespace stepscope::trace {
namespace {

// SQLite would find out only at the first write, when there is no way back.
bool can_share_memory(const std::filesystem::path& path) {
  const std::string index = path.string() + "-shm";
  const int file = open(index.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (file < 0) return false;
  void* mapping = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapping != MAP_FAILED) munmap(mapping, 1);
  close(file);
  unlink(index.c_str());
  return mapping != MAP_FAILED;
}

}  // namespace

void start_journal(Database& database) {
  database.execute("PRAGMA journal_mode = DELETE; PRAGMA synchronous = NORMAL");
  // A reader on another machine would not see the log's index, which is shared memory.
  const bool has_log = database.has_locks() && is_on_a_local_disk(database.path()) &&
                       can_share_memory(database.path()) &&
                       database.try_execute("PRAGMA journal_mode = WAL");
  // Writing pages before the commit would lock readers out.
  if (!has_log) database.execute("PRAGMA cache_spill = OFF");
}

void limit_journal(Database& database, std::int64_t bytes) {
  const std::int64_t pages = bytes / database.query_integer("PRAGMA page_size") + 1;
  database.execute("PRAGMA wal_autocheckpoint = " + std::to_string(pages) +
                   "; PRAGMA journal_size_limit = " + std::to_string(2 * bytes));
}

bool has_lost_its_name(Database& database) {
  int has_moved = 0;
  sqlite3_file_control(database.handle(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
  return has_moved != 0;
}

void end_journal(const std::filesystem::path& trace) {
  {
    Database database{trace, Database::Access::create};
    database.wait_for_locks(std::chrono::milliseconds{500});
    // Exclusive mode can read a log where its index cannot be shared.
    database.execute(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA schema_version; PRAGMA journal_mode = DELETE");
    if (database.query_integer("SELECT journal_mode = 'delete' FROM pragma_journal_mode") == 0)
      throw Error{trace, "its write-ahead log cannot be applied"};
  }
  remove_journal(trace);
}

void remove_journal(const std::filesystem::path& trace) {
  std::error_code unknown;
  const std::string file = weakly_canonical(trace, unknown);  // SQLite follows links.
  if (unknown) return;
  for (const char* ending : journal_endings) unlink((file + ending).c_str());
}

}  // namespace stepscope::trace
