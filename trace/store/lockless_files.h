// SQLite on a file system that has no locks, such as Lustre without its `flock` option, or none
// that other hosts see.
//
// A trace that nobody writes needs none. While one is being written, its writer and its readers
// take turns through a Claim: a reader for the length of a transaction, and the writer while it
// commits. To SQLite a turn that is taken is a busy lock. There is no write-ahead log here, unless
// the connection is in SQLite's exclusive mode.
#pragma once

#include <filesystem>

struct sqlite3;

namespace stepscope::trace {

// Asks the file system, through a connection that has not yet read its file.
bool lacks_locks(sqlite3* connection);

// Whether the file's mount grants locks without telling the other hosts that share it.
bool keeps_locks_to_itself(const std::filesystem::path& file,
                           const char* mount_table = "/proc/self/mounts");

// The name to open such a file with.
const char* lockless_vfs();

}  // namespace stepscope::trace
