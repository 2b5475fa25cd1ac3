#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "collector/recorder/signal_witness.h"

namespace stepscope::recorder {

// The command that is being recorded. It shares our terminal, streams and process group, as if we
// were not there. From its start, the signals that end a program go to it and no longer end us.
class Job {
 public:
  // `variables` are "NAME=value". Throws trace::Error if the command cannot be started.
  Job(const std::vector<std::string>& command, std::vector<std::string> variables);

  pid_t pid() const { return pid_; }

  // Passes signals on until the deadline. Returns the wait status once the command has ended.
  std::optional<int> wait_until(std::chrono::steady_clock::time_point deadline);
  int wait();

 private:
  void pass_on(const siginfo_t& signal);

  sigset_t awaited_{};
  pid_t pid_ = 0;
  std::optional<int> wait_status_;
  std::optional<SignalWitness> witness_;
};

}  // namespace stepscope::recorder
