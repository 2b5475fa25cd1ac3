#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "collector/recorder/policy/recorder_line.h"
#include "trace/model/events.h"

namespace stepscope::recorder {

// Asks the running recordings of one job for detail, on whichever hosts they are. It asks all how
// far they are, picks a step that lies ahead of each, and asks all for that. Every method throws
// Error, which names the trace.
class Capture {
 public:
  struct Trace {
    std::filesystem::path path;
    // If not, it is left out unless its recorder answers, for as long as another's does.
    bool is_required = true;
  };

  // There must be one trace at least.
  Capture(std::span<const Trace> traces, std::function<void(std::string_view)> tell_user);

  // By default it starts at the first step that every rank is sure to have ahead of it.
  trace::StepRange ask(std::int64_t steps, std::optional<std::int64_t> first);
  // Returns once each trace holds the detail of all those steps, and throws if one never will.
  void wait_for(const trace::StepRange& steps) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Recording : Trace {
    std::unique_ptr<RecorderLine> line;
    std::optional<RecorderLine::Answer> answer;
    Clock::time_point answered;
  };

  // Afterwards each that is left has an answer.
  void ask_all(spool::Request request);
  void drop(Recording& recording, const std::string& why);
  std::int64_t first_step_ahead(Clock::duration more_time) const;
  // Null if none has.
  const Recording* one_that_has_begun(std::int64_t step) const;

  std::function<void(std::string_view)> tell_user_;
  std::vector<Recording> recordings_;
};

}  // namespace stepscope::recorder
