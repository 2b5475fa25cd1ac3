#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string_view>

#include "collector/recorder/steps/detail_windows.h"
#include "collector/recorder/steps/step_range.h"
#include "trace/model/dialect.h"
#include "trace/model/events.h"

namespace stepscope::recorder {

// Those of the process that makes a rank's steps, which its loader's workers follow.
using WindowsByRank = std::map<std::int64_t, std::shared_ptr<const DetailWindows>>;
// Told of each step as it is written, and again if a later report extends it.
using SeeStep = std::function<void(const trace::Step&)>;
// Told of each step once, when no report can extend it, with about how many events its detail has.
using SeeWholeStep = std::function<void(const trace::Step&, std::int64_t events)>;

// What the processes of one recording share. Each part may be missing.
struct JobSettings {
  StepRange* step_range = nullptr;
  WindowsByRank* windows_by_rank = nullptr;
  trace::FindDialect find_dialect;
  std::function<void(std::string_view)> tell_omission;
  SeeStep see_step;
  SeeWholeStep see_whole_step;
  SeeStep see_gpu_time;  // Told of a step once more, when its GPU work is known to be done.
  SeeStep see_range;     // Told of each range that may become a step, as it ends.
  // Called between the chunks of a spool, where the catalog may be renewed.
  std::function<void()> after_chunk;
  bool keeps_arguments = false;
  // The command is a process that was running before the recording, and goes on after it.
  bool is_block = false;
};

}  // namespace stepscope::recorder
