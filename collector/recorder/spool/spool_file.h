#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

#include "collector/probe/spool/layout.h"
#include "collector/recorder/spool/bytes.h"
#include "collector/recorder/spool/descriptor.h"

namespace stepscope::recorder {

// Another process's spool, mapped for as long as it is being read.
class SpoolFile {
 public:
  enum class Use {
    recording,  // It is removed afterwards.
    leftover,   // It is left as it is.
  };

  // Throws Error if the file is not a spool that this version can read.
  SpoolFile(std::filesystem::path path, Use use);
  ~SpoolFile();
  SpoolFile(const SpoolFile&) = delete;
  SpoolFile& operator=(const SpoolFile&) = delete;

  // A copy, which the process cannot change after it was checked.
  const spool::Identity& identity() const { return identity_; }
  const spool::View& view() const { return view_; }

  // Copies part of a chunk without touching the mapping. Returns false if it could not.
  bool read_chunk(std::size_t index, std::size_t offset, std::span<std::byte> to) const;

  // Moves its time 0 back, also for whoever reads it as a leftover. The pair is of the cycle
  // counter.
  void backdate(spool::ClockPair start);

  // False once the process has ended or, where files can be locked, has become another program.
  bool has_writer() const;
  // False if the file was cut short, after which touching the mapping would be a SIGBUS.
  bool is_whole() const;

  // A chunk is used again once it has been read, so its names are kept in a file beside the spool.
  void keep_names(Bytes records) const;
  std::vector<std::byte> kept_names() const;
  // Gives back the memory of the chunks that hold nothing. Only once there is no writer.
  void shrink() const;

 private:
  std::filesystem::path names_path() const;

  std::filesystem::path path_;
  Use use_;
  Descriptor file_;
  std::size_t bytes_;
  spool::Identity identity_{};
  spool::View view_;
};

}  // namespace stepscope::recorder
