#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "collector/sampler/announcement.h"
#include "trace/model/standstill.h"

namespace stepscope::sampler {

// Reads all threads of one Python when it is asked to, whether or not that is being sampled.
class Inspector {
 public:
  explicit Inspector(Announcement announcement);
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;

  // Those that run Python code. None if the Python is gone or cannot be read.
  std::vector<trace::StandingThread> read_threads(std::int64_t now_ns);

 private:
  Announcement announcement_;
  ProcessMemory memory_;
  std::unique_ptr<Interpreter> interpreter_;
};

}  // namespace stepscope::sampler
