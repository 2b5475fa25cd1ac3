#pragma once

#include <cstdint>

#include "trace/sqlite.h"

namespace stepscope::trace {

// Makes each commit readable at once, and safe from the death of this process. That takes a
// write-ahead log or, where the file system cannot share one, the ordinary journal.
void start_journal(Database& database);

// A log is as large as one transaction at least.
void limit_journal(Database& database, std::int64_t bytes);

// Whether its name has come to stand for another file, or for none.
bool has_lost_its_name(Database& database);

// For a trace that is gone. SQLite would apply its log to the next file of that name.
void remove_journal(const std::filesystem::path& trace);

}  // namespace stepscope::trace
