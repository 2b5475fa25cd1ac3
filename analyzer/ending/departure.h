// One process, reduced to how and when it left its job.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "trace/model/ending.h"
#include "trace/model/kinship.h"

namespace stepscope::analyzer {

struct Departure {
  std::int64_t rank = trace::absent;  // In its own attempt.
  std::int64_t world_size = trace::absent;
  std::optional<trace::OtherAttempt> attempt;  // Empty for the one that is judged.
  std::string host;
  std::int64_t pid = trace::absent;
  bool is_launcher = false;
  bool assists = false;
  std::int64_t loader_worker = trace::absent;
  bool stood_still = false;  // In a hang from which the job never went on.
  bool is_finished = true;
  std::int64_t exit_status = trace::absent;
  std::int64_t clock_base_ns = 0;
  trace::Ending ending;  // Its last stack is cut down to the user's innermost frame.
};

// Nothing for a source that can play no part in a crash, such as a worker that ended well.
std::optional<Departure> departure_of(const trace::Source& source);

}  // namespace stepscope::analyzer
