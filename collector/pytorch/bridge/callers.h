// Which of the user's lines and modules a thread is running.
#pragma once

#include <stepscope/probe.h>

#include <array>
#include <cstdint>

#include "python_frames.h"

namespace stepscope::bridge {

struct Place {
  const char* file = nullptr;  // Null outside the user's code.
  std::uint32_t line = 0;
};

struct Caller {
  Place place;
  stepscope_site module = 0;
};

// Null where there is none, and once the interpreter has begun to shut down.
const PythonFrame* innermost_frame();
// If not, every thread seems to run no Python.
bool reads_frames();

// One for each thread.
class Callers {
 public:
  // May run Python, to name a module that it has not seen before.
  Caller find(const PythonFrame* innermost);
  // Runs no Python.
  Place find_place(const PythonFrame* innermost);
  // Safe inside an allocator.
  static bool is_in_module(const PythonFrame* innermost);

 private:
  struct Known {
    PythonPosition position{};
    Place place;
  };

  Place place_at(const PythonPosition& position);

  std::array<Known, 2048> known_;
};

}  // namespace stepscope::bridge
