#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "base/scratch_file.h"
#include "inputs/job.h"

namespace stepscope::inputs {

// A trace file whose views show the job as its report does. A file stores what each source said,
// whereas a report infers steps, counts a repeated run once, reads on in leftover spools and notes
// faults in the health. A trace in which none of that changes anything is used in place. Any other
// job is read, linked and written to a temporary trace, which goes when this object does.
class QueryableTrace {
 public:
  // The query only tells whether the health matters. Throws Error.
  QueryableTrace(const Job& job, std::string_view query);

  const std::filesystem::path& path() const { return path_; }

 private:
  std::optional<ScratchFile> copy_;
  std::filesystem::path path_;
};

}  // namespace stepscope::inputs
