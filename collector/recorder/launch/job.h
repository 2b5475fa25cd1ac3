#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "collector/recorder/launch/signal_witness.h"

namespace stepscope::recorder {

// The command that is being recorded. It shares our terminal, streams and process group, as if we
// were not there. From its start, signals go to it and no longer end us. Only those of job control,
// which stop and continue the whole group, act on us as before.
class Job {
 public:
  // `variables` are "NAME=value". Throws Error if the command cannot be started.
  Job(const std::vector<std::string>& command, std::vector<std::string> variables);

  pid_t pid() const { return pid_; }

  // Passes signals on until the deadline. Returns the wait status once the command has ended.
  std::optional<int> wait_until(std::chrono::steady_clock::time_point deadline);
  int wait();
  // As by Ctrl-C. It may have caught the signal and exited with 0.
  bool was_asked_to_end() const { return was_asked_to_end_; }

 private:
  void pass_on(const siginfo_t& first);

  sigset_t awaited_{};
  pid_t pid_ = 0;
  std::optional<int> wait_status_;
  bool was_asked_to_end_ = false;
  std::optional<SignalWitness> witness_;
};

// Ends this process by the signal that ended a job, or by a Ctrl-C that came after its end: a shell
// leaves a loop only for a command that died of SIGINT. Otherwise returns the job's exit code.
int end_like_job(int wait_status);

}  // namespace stepscope::recorder
