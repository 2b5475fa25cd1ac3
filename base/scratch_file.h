#pragma once

#include <filesystem>

namespace stepscope::inline base {

// An empty file in the system's temporary folder, for as long as this object lives.
class ScratchFile {
 public:
  ScratchFile();
  ~ScratchFile();

  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace stepscope::inline base
