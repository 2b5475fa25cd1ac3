#include "collector/recorder/signal_witness.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <fstream>
#include <string>
#include <string_view>

#include "collector/recorder/spawn.h"
#include "trace/error.h"

namespace stepscope::recorder {

SignalWitness::SignalWitness() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return;
  const Descriptor input{ends[0]};
  lifeline_.emplace(ends[1]);
  SpawnOptions options{.input = input.get()};
  sigfillset(&options.blocked_signals);
  try {
    pid_ = spawn({"/bin/cat"}, options);
  } catch (const trace::Error&) {
    lifeline_.reset();
  }
}

SignalWitness::~SignalWitness() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool SignalWitness::has_seen(int signal_number) const {
  constexpr std::string_view label = "ShdPnd:";
  std::ifstream status{"/proc/" + std::to_string(pid_) + "/status"};
  for (std::string line; std::getline(status, line);) {
    if (!line.starts_with(label)) continue;
    const auto pending = std::stoull(line.substr(label.size()), nullptr, 16);
    return (pending >> (signal_number - 1) & 1) != 0;
  }
  return false;
}

}  // namespace stepscope::recorder
