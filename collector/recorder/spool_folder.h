#pragma once

#include <filesystem>
#include <vector>

namespace stepscope::recorder {

// An owner-only folder for the spools of one job, removed with all that is in it.
class SpoolFolder {
 public:
  // In memory (/dev/shm) if there is room, else in the temporary folder. Throws trace::Error if
  // neither can be written.
  explicit SpoolFolder(std::size_t spool_bytes);
  ~SpoolFolder();
  SpoolFolder(const SpoolFolder&) = delete;
  SpoolFolder& operator=(const SpoolFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

  // Oldest first.
  std::vector<std::filesystem::path> files() const;

 private:
  std::filesystem::path path_;
};

}  // namespace stepscope::recorder
