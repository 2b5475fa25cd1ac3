// How each recorded process ended, and where it was then.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stepscope::analyzer {

class LinkedRank;

struct OpenSpan {
  std::string name;
  std::string module;
  std::string location;
  std::int64_t open_ns = 0;
};

struct OpenThread {
  std::string name;
  std::int64_t tid = 0;
  std::vector<OpenSpan> spans;  // The outermost first.
};

struct Process {
  enum class State : std::uint8_t {
    exited,
    died,
    recording,  // Its recorder has not seen it end, and may itself have been killed.
  };

  std::int64_t pid = 0;
  std::string command;
  State state = State::exited;
  std::optional<std::int64_t> exit_status;  // As a shell gives it.
  std::vector<OpenThread> threads;          // Those with open spans. The loop's come first.
};

// Those of whose end the trace tells something.
std::vector<Process> processes_of(const LinkedRank& rank);

}  // namespace stepscope::analyzer
