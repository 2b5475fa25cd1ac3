// Records part of a program from inside it, with no `stepscope record` around it.
#pragma once

#include <stepscope/probe.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

namespace stepscope {

// Which steps have detail, as in torch.profiler.schedule. After `skip_first`, each cycle has `wait`
// steps without, `warmup` steps whose detail is thrown away, and a window of `active` steps.
struct Schedule {
  std::int64_t skip_first = 0;
  std::int64_t wait = 0;
  std::int64_t warmup = 0;
  std::int64_t active = 0;  // 0 for no schedule.
  std::int64_t repeat = 0;  // 0 for as long as the recording lasts.
};

// One window of a schedule, as a trace of its own beside the recording's.
struct Window {
  std::filesystem::path path;
  std::int64_t first_step = 0;
  std::int64_t last_step = 0;
};

struct RecordingOptions {
  bool overwrite = false;  // Whether an existing file is replaced, or an error.
  // How long a burst of events can be. The first recording of a process decides it.
  std::size_t spool_bytes = std::size_t{64} << 20;
  Schedule schedule;
  // Called for each window, on a thread of the recording's, and by stop() at the latest.
  std::function<void(const Window&)> on_window;
  // In place of a schedule: detail on as many steps as this part of the time pays for, as in 0.02.
  std::optional<double> overhead;
  // Beyond it, detail stays only for the first steps, the latest and the slowest.
  std::int64_t max_bytes = 1'000'000'000;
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
  // if the file cannot be written, and std::logic_error if another recording is running or an
  // option is out of range.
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
