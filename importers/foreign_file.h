#pragma once

#include <stdexcept>
#include <string>

#include "base/error.h"

namespace stepscope::importers {

// A file that is in none of the formats that we read. Nothing of it has reached the sink.
class ForeignFile : public Error {
 public:
  ForeignFile(const std::filesystem::path& path, const std::string& what_it_is)
      : Error{path, what_it_is +
                        "; stepscope reads its own traces, torch.profiler and Chrome JSON, Nsight "
                        "Systems SQLite exports, and PyTorch's memory snapshots, memory timelines, "
                        "compile logs and flight records"},
        cause_{what_it_is} {}

  // Without the file's name and the list of formats.
  std::string what_it_is() const { return cause_.what(); }

 private:
  std::runtime_error cause_;  // Unlike a string, it is copied without throwing.
};

}  // namespace stepscope::importers
