#include "collector/recorder/spool_folder.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "collector/probe/spool/layout.h"
#include "trace/error.h"

namespace stepscope::recorder {

namespace fs = std::filesystem;

SpoolFolder::SpoolFolder(std::size_t spool_bytes) {
  std::vector<fs::path> parents{"/dev/shm"};
  if (const char* chosen = std::getenv("TMPDIR"); chosen != nullptr && *chosen != '\0') {
    parents.push_back(fs::absolute(chosen));
  }
  parents.emplace_back("/tmp");
  std::ranges::stable_partition(parents, [&](const fs::path& parent) {
    std::error_code error;
    const fs::space_info space = fs::space(parent, error);
    return !error && space.available / spool::share_of_free_space >= spool_bytes;
  });

  for (const fs::path& parent : parents) {
    std::string name = parent / "stepscope-XXXXXX";
    if (mkdtemp(name.data()) != nullptr) {
      path_ = name;
      return;
    }
  }
  throw trace::Error{parents.back(), std::string{"cannot make a folder for the spools: "} +
                                         std::strerror(errno) + "; set TMPDIR"};
}

SpoolFolder::~SpoolFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<fs::path> SpoolFolder::files() const {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry{path_, error}; !error && entry != fs::directory_iterator{};
       entry.increment(error)) {
    found.push_back(entry->path());
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace stepscope::recorder
