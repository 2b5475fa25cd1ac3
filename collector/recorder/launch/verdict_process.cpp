#include "collector/recorder/launch/verdict_process.h"

#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "base/error.h"
#include "collector/recorder/launch/process_watch.h"
#include "collector/recorder/launch/spawn.h"

namespace stepscope::recorder {

using namespace std::chrono_literals;

VerdictProcess::~VerdictProcess() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, WNOHANG);
}

void VerdictProcess::start() try {
  // The signals for the job's process group are not meant for it.
  SpawnOptions options;
  sigfillset(&options.blocked_signals);
  pid_ = spawn(command_, options);
} catch (const Error&) {
  pid_ = 0;
}

VerdictTeller::Outcome VerdictProcess::outcome() {
  int status = 0;
  const pid_t ended = pid_ == 0 ? -1 : waitpid(pid_, &status, WNOHANG);
  if (ended == 0) return Outcome::pending;
  pid_ = 0;
  if (ended < 0 || exit_status_of(status) > 1) return Outcome::failed;
  return status == 0 ? Outcome::told : Outcome::no_hang;
}

VerdictTeller::Outcome VerdictProcess::finish() {
  for (auto waited = 0ms; waited < 3s; waited += 10ms) {
    if (const Outcome found = outcome(); found != Outcome::pending) return found;
    std::this_thread::sleep_for(10ms);
  }
  return Outcome::failed;
}

}  // namespace stepscope::recorder
