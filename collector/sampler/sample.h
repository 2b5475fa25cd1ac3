// What the sampler hands over. Times are on the monotonic clock.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "trace/model/events.h"

namespace stepscope::sampler {

using SharedText = std::shared_ptr<const std::string>;

struct Sample {
  trace::StackSample row;  // Without its thread and its stack, which only the catalog can number.
  std::int64_t tid = 0;
  SharedText stack;
  SharedText thread_name;
};

// One Python, from its start or its fork until it ends or goes on as another program.
struct Python {
  pid_t pid = 0;
  std::int64_t start_ns = 0;
  bool is_forked = false;
  std::vector<pid_t> ancestors;  // Nearest first.
};

// What has become known of a Python since the last time.
struct News {
  std::shared_ptr<const Python> python;
  std::vector<Sample> samples;
  std::int64_t read_stacks = 0;
  std::int64_t torn_stacks = 0;
  std::string problem;  // Why it cannot be sampled, for the user.
  bool has_ended = false;
};

}  // namespace stepscope::sampler
