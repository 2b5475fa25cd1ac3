#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "collector/recorder/control_file.h"

namespace stepscope::recorder {

// "run.sqlite-spool": a link to the folder, for as long as there is one.
std::filesystem::path spool_link_of(const std::filesystem::path& trace);

// Oldest first.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

// An owner-only folder for the spools and the control file of one job, removed with all that is in
// it.
class SpoolFolder {
 public:
  // In memory (/dev/shm) if there is room, else in the temporary folder. It clears away what
  // recorders that were killed have left in both.
  SpoolFolder(std::size_t spool_bytes, const std::filesystem::path& trace);
  ~SpoolFolder();
  SpoolFolder(const SpoolFolder&) = delete;
  SpoolFolder& operator=(const SpoolFolder&) = delete;

  // Empty if there is a problem.
  const std::filesystem::path& path() const { return path_; }
  const std::string& problem() const { return problem_; }

  spool::Control& control() { return control_file_ ? control_file_->get() : unshared_control_; }
  // Call it once no earlier trace has that name.
  void link_to_trace();
  void touch() const;
  // Keeps it for an import, as the death of this process would.
  void leave() { is_left_ = true; }

 private:
  std::filesystem::path path_;
  std::filesystem::path link_;
  std::string problem_;
  bool is_left_ = false;
  std::unique_ptr<ControlFile> control_file_;
  spool::Control unshared_control_;
};

}  // namespace stepscope::recorder
