// What a rank's Python code, its processes and its machine did, as plain data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/model/vocabulary.h"

namespace stepscope::analyzer {

// All of the job's time. The six add up to it.
struct WallTime {
  std::int64_t total_ns() const {
    return startup_ns + training_ns + evaluation_ns + checkpoint_ns + compile_ns + other_ns;
  }

  std::int64_t startup_ns = 0;
  std::int64_t training_ns = 0;
  std::int64_t evaluation_ns = 0;
  std::int64_t checkpoint_ns = 0;
  std::int64_t compile_ns = 0;
  std::int64_t other_ns = 0;
};

// A line of the user's or of a trainer, with the loop's time on it and in the libraries below it.
struct PythonLine {
  std::string location;  // Empty for the time that no such line is behind.
  std::string function;
  std::string callee;  // The library's function that takes most of that time, if any does.
  bool is_users = true;
  std::int64_t total_ns = 0;
  std::int64_t python_ns = 0;  // The part of it in the interpreter, and not in operators or waits.
};

// The first node is the root, its children are the threads, and a parent comes before its children.
struct FlameNode {
  std::string function;  // For a thread, its name.
  std::string file;
  std::uint32_t line = 0;
  bool is_users = false;
  std::size_t parent = 0;
  std::int64_t total_ns = 0;
  std::int64_t self_ns = 0;
};

struct PythonTime {
  std::int64_t samples = 0;       // Of the loop, after warm-up. 0 for a profiler's frames.
  std::vector<PythonLine> lines;  // Most time first. They add up to the steady time.
  std::vector<FlameNode> flame;   // Of all threads, without what is too thin to draw.
};

// One of the machine's counters, over the steps after warm-up or else the whole trace.
struct MachineFigure {
  std::string name;
  std::string unit;
  std::string device;        // "cuda:0", or empty for the host.
  bool is_per_step = false;  // It adds up, as CPU time does, so these are what a step adds.
  double mean = 0;
  double lowest = 0;
  double highest = 0;
};

struct Setting {
  std::string name;
  std::string value;
  std::string location;  // Where the script set it, if that is known.
};

struct HostFigures {
  std::optional<WallTime> wall_time;
  PythonTime python;
  std::vector<MachineFigure> machine;
  std::vector<Setting> settings;
};

}  // namespace stepscope::analyzer
