#pragma once

#include <cstddef>
#include <filesystem>

#include "collector/probe/spool/layout.h"
#include "collector/recorder/descriptor.h"

namespace stepscope::recorder {

// Another process's spool, mapped for as long as it is being read and then removed.
class SpoolFile {
 public:
  // Throws trace::Error if the file is not a spool that this version can read.
  explicit SpoolFile(std::filesystem::path path);
  ~SpoolFile();
  SpoolFile(const SpoolFile&) = delete;
  SpoolFile& operator=(const SpoolFile&) = delete;

  // A copy, which the process cannot change after it was checked.
  const spool::Identity& identity() const { return identity_; }
  const spool::View& view() const { return view_; }

  // False once the process has ended or has become another program.
  bool has_writer() const;
  // False if the file was cut short, after which touching the mapping would be a SIGBUS.
  bool is_whole() const;

 private:
  std::filesystem::path path_;
  Descriptor file_;
  std::size_t bytes_;
  spool::Identity identity_{};
  spool::View view_;
};

}  // namespace stepscope::recorder
