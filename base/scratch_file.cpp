#include "base/scratch_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "base/error.h"

namespace stepscope::inline base {

ScratchFile::ScratchFile() {
  const char* chosen = std::getenv("TMPDIR");
  const std::filesystem::path folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string name = folder / "stepscope-XXXXXX";
  const int descriptor = mkstemp(name.data());
  if (descriptor < 0) {
    throw Error{folder, std::string{"cannot make a temporary file: "} + std::strerror(errno)};
  }
  close(descriptor);
  path_ = name;
}

ScratchFile::~ScratchFile() {
  // SQLite may have made its side files beside it.
  for (const char* suffix : {"", "-wal", "-shm"}) unlink((path_.string() + suffix).c_str());
}

}  // namespace stepscope::inline base
