#include "collector/recorder/launch/job.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "collector/recorder/launch/process_watch.h"
#include "collector/recorder/launch/spawn.h"

namespace stepscope::recorder {
namespace {

using namespace std::chrono_literals;

// Schedulers signal the processes of a job one after another.
constexpr auto time_to_signal_all = 20ms;

sigset_t set_of(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  return set;
}

// The C library's own test overlooks signals above 32 in some versions.
bool is_empty(const sigset_t& set) {
  for (int number = 1; number <= SIGRTMAX; ++number) {
    if (sigismember(&set, number) == 1) return false;
  }
  return true;
}

// A fault of our own still ends us, since the kernel then unblocks its signal.
sigset_t all_but_job_control() {
  sigset_t set;
  sigfillset(&set);
  for (const int number : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}) sigdelset(&set, number);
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

// A write of ours that fails gives SIGPIPE or SIGXFSZ in our own name, and the kernel's SIGXCPU is
// about our own use of the processor. The job has limits of its own.
bool is_about_us(const siginfo_t& signal) {
  if (signal.si_signo == SIGCHLD) return true;
  if (signal.si_code == SI_KERNEL) return signal.si_signo == SIGXCPU;
  return signal.si_code == SI_USER && signal.si_pid == getpid();
}

bool is_from_terminal(const siginfo_t& signal) {
  const int number = signal.si_signo;
  return signal.si_code == SI_KERNEL &&
         (number == SIGINT || number == SIGQUIT || number == SIGWINCH);
}

void die_of(int number) {
  // A core dump of ours would tell nothing, and could take the place of the job's.
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(number, SIG_DFL);
  const sigset_t set = set_of(number);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  std::raise(number);
}

}  // namespace

Job::Job(const std::vector<std::string>& command, std::vector<std::string> variables)
    : awaited_{all_but_job_control()} {
  // If our parent ignores SIGCHLD, the exit status would be thrown away.
  std::signal(SIGCHLD, SIG_DFL);
  SpawnOptions options{.variables = std::move(variables)};
  pthread_sigmask(SIG_BLOCK, &awaited_, &options.blocked_signals);
  pid_ = spawn(command, options);
  witness_.emplace();
}

std::optional<int> Job::wait_until(std::chrono::steady_clock::time_point deadline) {
  while (!wait_status_) {
    const auto signal = take_signal(awaited_, deadline - std::chrono::steady_clock::now());
    if (signal && !is_about_us(*signal)) pass_on(*signal);
    if (int status = 0; waitpid(pid_, &status, WNOHANG) == pid_) {
      wait_status_ = status;
      // The job has had this Ctrl-C too, and its status is the answer.
      was_asked_to_end_ |= take_signal(set_of(SIGINT), 0ns).has_value();
    }
    if (!signal || std::chrono::steady_clock::now() > deadline) break;
  }
  return wait_status_;
}

int Job::wait() {
  while (true) {
    if (const auto status = wait_until(std::chrono::steady_clock::now() + 1h)) return *status;
  }
}

void Job::pass_on(const siginfo_t& first) {
  was_asked_to_end_ |= first.si_signo == SIGINT || first.si_signo == SIGTERM;
  std::this_thread::sleep_for(time_to_signal_all);
  const sigset_t witnessed = witness_->seen();
  std::vector signals{first};
  if (!is_empty(witnessed)) {
    // A new witness has nothing pending, so all that the old one saw is dealt with now. A second
    // one of a number counts only where signals queue: `timeout` signals us, then the group.
    witness_.emplace();
    while (const auto next = take_signal(witnessed, 0ns)) {
      if (next->si_signo != first.si_signo || first.si_signo >= SIGRTMIN) signals.push_back(*next);
    }
  }
  const bool shares_our_group = getpgid(pid_) == getpgrp();
  for (const siginfo_t& signal : signals) {
    const int number = signal.si_signo;
    const bool was_for_group = sigismember(&witnessed, number) == 1 || is_from_terminal(signal);
    if ((was_for_group && shares_our_group) || signal.si_pid == pid_ || is_about_us(signal))
      continue;
    if (signal.si_code == SI_QUEUE) {
      sigqueue(pid_, number, signal.si_value);
    } else {
      kill(pid_, number);
    }
  }
}

int end_like_job(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    die_of(WTERMSIG(wait_status));
  } else {
    // One that we were started to ignore is thrown away here.
    const sigset_t interrupt = set_of(SIGINT);
    pthread_sigmask(SIG_UNBLOCK, &interrupt, nullptr);
  }
  // The first process of a container survives its own signals.
  return exit_status_of(wait_status);
}

}  // namespace stepscope::recorder
