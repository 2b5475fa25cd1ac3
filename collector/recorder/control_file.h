#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "collector/probe/spool/control.h"
#include "collector/recorder/descriptor.h"
#include "trace/events.h"

namespace stepscope::recorder {

// The control file in a folder of spools, mapped.
class ControlFile {
 public:
  // Makes it, and holds its lock for as long as this process or a fork of it does not close it.
  // Null if it cannot be made.
  static std::unique_ptr<ControlFile> create(const std::filesystem::path& folder,
                                             const std::filesystem::path& trace);
  // Null unless the folder has one, of this version and this user.
  static std::unique_ptr<ControlFile> open(const std::filesystem::path& folder);

  explicit ControlFile(int descriptor) : file_{descriptor} {}
  ~ControlFile();
  ControlFile(const ControlFile&) = delete;
  ControlFile& operator=(const ControlFile&) = delete;

  spool::Control& get() const { return *control_; }
  std::filesystem::path trace() const;

  // Only for one that was opened.
  bool has_recorder() const;
  // Its time says when the folder was last in use.
  void touch() const;

 private:
  bool map();

  Descriptor file_;
  spool::Control* control_ = nullptr;
};

// The steps that `stepscope capture` has asked for.
std::vector<trace::StepRange> requests_in(const spool::Plan& plan);

}  // namespace stepscope::recorder
