#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "importers/compile_log/account.h"
#include "importers/compile_log/graph_break.h"

namespace stepscope::importers::compile_log {

// Reads the messages that PyTorch writes for people: its warnings, and those of TORCH_LOGS.
// Each takes several lines, between which those of other processes may come.
class TextLog {
 public:
  // Returns whether a message starts in the line.
  bool read(const LogLine& line, std::string_view opening);
  std::vector<Account> finish() &&;

 private:
  struct Process {
    Account account;
    std::map<std::size_t, GraphBreak> breaks;  // By the index of their entry.
    std::map<Function, std::int64_t> recompile_counts;
    // Of the last entry's message.
    std::string origin;
    bool repeats_header = false;
    std::int64_t last_line = 0;
  };

  static void start_recompile(Process& process, Entry entry);
  static void name_limit(Process& process, Function function);
  static void go_on(Process& process, std::string_view body);
  static void describe_breaks(Process& process);
  bool goes_on_with_warning(const LogLine& line, std::string_view opening);
  Process* continued_by(const LogLine& line, std::string_view opening);

  std::map<std::pair<Writer, std::int64_t>, Process> processes_;
  Process* latest_ = nullptr;  // To start a message.
  std::int64_t line_count_ = 0;
  std::int64_t last_message_line_ = 0;
};

}  // namespace stepscope::importers::compile_log
