#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "importers/compile_log/attempts.h"

namespace stepscope::importers::compile_log {

// Reads what TORCH_TRACE writes: a header and a JSON object on one line, then any payload on lines
// that begin with a tab.
class StructuredLog {
 public:
  // Returns whether the line is such a record.
  bool read_record(const LogLine& line);
  void read_payload(std::string_view line);

  bool has_records() const { return !processes_.empty(); }
  std::int64_t damaged_records() const { return damaged_records_; }
  std::vector<Account> finish() &&;

 private:
  struct Process {
    std::optional<std::int64_t> rank;
    std::int64_t pid = trace::absent;
    std::map<std::int64_t, std::string> files;
    std::vector<Attempt> attempts;
    std::map<CompileId, std::size_t> latest_attempts;
    // The versions that write timing events also end a stack with the frame that they compile.
    bool has_timing_events = false;
  };
  enum class Payload : std::uint8_t { ignored, guards, break_heading, break_details };

  Process& process_of(std::int64_t pid, std::optional<std::int64_t> rank);
  void read_step(Process& process, const json::Member& step, const CompileId& id,
                 std::optional<std::int64_t> now_ns);
  static void read_stack(const Process& process, json::Value stack, Attempt& attempt);

  std::deque<Process> processes_;
  std::map<std::int64_t, Process*> by_pid_;
  Payload payload_ = Payload::ignored;
  Attempt* payload_owner_ = nullptr;
  std::int64_t damaged_records_ = 0;
};

}  // namespace stepscope::importers::compile_log
