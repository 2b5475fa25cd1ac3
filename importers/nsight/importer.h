#pragma once

#include <filesystem>

#include "trace/progress.h"
#include "trace/sink.h"

namespace stepscope::importers {

// Reads what `nsys export --type sqlite` wrote, as one source for each process.
// Throws ForeignFile for any other database.
void import_nsight_export(const std::filesystem::path& database, trace::Sink& sink,
                          const trace::Progress& progress);

}  // namespace stepscope::importers
