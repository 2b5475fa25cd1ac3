// Records part of a program from inside it, with no `stepscope record` around it.
#pragma once

#include <stepscope/probe.hpp>

#include <cstddef>
#include <filesystem>
#include <memory>

namespace stepscope {

struct RecordingOptions {
  bool overwrite = false;  // Whether an existing file is replaced, or an error.
  // How long a burst of events can be. The first recording of a process decides it.
  std::size_t spool_bytes = std::size_t{64} << 20;
};

// Records every thread of this process from its construction until stop() or its destruction:
//
//   stepscope::Recording recording{"run.sqlite"};
//   train();
//   recording.stop();
//
// A process can make any number of recordings, one after another. Under `stepscope record`, both
// traces get the events. Child processes are not recorded.
class Recording {
 public:
  // %h, %p, %r and %t in `path` stand for host, pid, rank and time in ns. Throws std::runtime_error
  // if the file cannot be written, and std::logic_error if another recording is running.
  explicit Recording(const std::filesystem::path& path, const RecordingOptions& options = {});
  // Stops, and reports a failure on standard error.
  ~Recording();

  Recording(Recording&& other) noexcept;
  Recording& operator=(Recording&& other) noexcept;

  // Finishes the trace. Throws std::runtime_error if it could not all be written. A second call
  // does nothing.
  void stop();

  const std::filesystem::path& path() const { return path_; }

 private:
  class Session;

  void stop_and_report() noexcept;

  std::filesystem::path path_;
  std::unique_ptr<Session> session_;
};

}  // namespace stepscope
