// How `stepscope capture` talks to a running recorder.
//
// On the same machine it maps the recorder's control file. From anywhere else it leaves a letter,
// ".run.sqlite.capture", beside the trace. The recorder looks for one at each commit, and writes
// its answer over it. Each side opens the file anew for each look, which is when NFS asks its
// server.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include "collector/probe/spool/control.h"

namespace stepscope::recorder {

class RecorderLine {
 public:
  struct Answer {
    std::int64_t steps_done = 0;
    std::int64_t steps_committed = 0;
    std::int64_t step_ns = 0;
  };

  // Null unless a recorder is writing that trace.
  static std::unique_ptr<RecorderLine> open(const std::filesystem::path& trace);
  virtual ~RecorderLine() = default;

  // A request for no steps only asks how far the job is. This and the next throw Error.
  virtual void ask(spool::Request request) = 0;
  // How far the job was when the recorder got the latest request. It never waits.
  virtual std::optional<Answer> answer() = 0;
  virtual bool has_recorder() const = 0;
  // How long a request usually takes at most to be in force.
  virtual std::chrono::milliseconds delay() const = 0;
};

// The recorder's side. It heeds only the trace's owner, and never throws.
void answer_letter(const std::filesystem::path& trace, spool::Control& control);

}  // namespace stepscope::recorder
