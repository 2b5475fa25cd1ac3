#include "collector/recorder/job.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "collector/recorder/spawn.h"

namespace stepscope::recorder {
namespace {

using namespace std::chrono_literals;

// Schedulers signal the processes of a job one after another.
constexpr auto time_to_signal_all = 20ms;

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

std::optional<siginfo_t> take_signal(const sigset_t& set, std::chrono::nanoseconds patience) {
  const std::int64_t patience_ns = std::max<std::int64_t>(patience.count(), 0);
  const timespec timeout{.tv_sec = patience_ns / 1'000'000'000,
                         .tv_nsec = patience_ns % 1'000'000'000};
  siginfo_t signal{};
  if (sigtimedwait(&set, &signal, &timeout) < 0) return std::nullopt;
  return signal;
}

}  // namespace

Job::Job(const std::vector<std::string>& command, std::vector<std::string> variables)
    : awaited_{set_of({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})} {
  // If our parent ignores SIGCHLD, the exit status would be thrown away.
  std::signal(SIGCHLD, SIG_DFL);
  SpawnOptions options{.variables = std::move(variables)};
  pthread_sigmask(SIG_BLOCK, &awaited_, &options.blocked_signals);
  // A write that fails must give us an error, not end us.
  const sigset_t write_failures = set_of({SIGPIPE, SIGXFSZ});
  pthread_sigmask(SIG_BLOCK, &write_failures, nullptr);
  pid_ = spawn(command, options);
  witness_.emplace();
}

std::optional<int> Job::wait_until(std::chrono::steady_clock::time_point deadline) {
  while (!wait_status_) {
    const auto signal = take_signal(awaited_, deadline - std::chrono::steady_clock::now());
    if (signal && signal->si_signo != SIGCHLD) pass_on(*signal);
    if (int status = 0; waitpid(pid_, &status, WNOHANG) == pid_) wait_status_ = status;
    if (!signal) break;
  }
  return wait_status_;
}

int Job::wait() {
  while (true) {
    if (const auto status = wait_until(std::chrono::steady_clock::now() + 1h)) return *status;
  }
}

void Job::pass_on(const siginfo_t& signal) {
  const int number = signal.si_signo;
  std::this_thread::sleep_for(time_to_signal_all);
  const bool was_witnessed = witness_->has_seen(number);
  if (was_witnessed) {
    // A new witness has nothing pending. Ours is taken because `timeout` signals us, then the
    // group.
    witness_.emplace();
    take_signal(set_of({number}), 0ns);
  }
  const bool is_from_keyboard = signal.si_code == SI_KERNEL && number != SIGHUP;
  const bool has_reached_job = (was_witnessed || is_from_keyboard) && getpgid(pid_) == getpgrp();
  if (!has_reached_job && signal.si_pid != pid_) kill(pid_, number);
}

}  // namespace stepscope::recorder
