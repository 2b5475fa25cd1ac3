#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "collector/recorder/hang/hang_watch.h"

namespace stepscope::recorder {

// Tells the verdict from a process of its own, so that nothing which goes wrong in reading the
// traces can hold us up, end us, or drop the locks that we have on ours.
class VerdictProcess final : public VerdictTeller {
 public:
  // The command gets the trace. It exits with 0 if it has told of a hang, and with 1 for none.
  VerdictProcess(std::vector<std::string> command, std::string trace)
      : command_{std::move(command)} {
    command_.push_back(std::move(trace));
  }
  ~VerdictProcess() override;
  VerdictProcess(const VerdictProcess&) = delete;
  VerdictProcess& operator=(const VerdictProcess&) = delete;

  void start() override;
  Outcome outcome() override;
  Outcome finish() override;

 private:
  std::vector<std::string> command_;
  pid_t pid_ = 0;
};

}  // namespace stepscope::recorder
