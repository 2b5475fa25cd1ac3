#include "collector/recorder/launch/detached_recorder.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

namespace stepscope::recorder {
namespace {

using Clock = std::chrono::steady_clock;

// The job's parent sends its fate. If the parent is gone, the kernel is asked.
ProcessWatch::Fate await_fate(const Descriptor& from_parent, const ProcessWatch& job,
                              Clock::time_point deadline) {
  const auto patience = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  pollfd news{.fd = from_parent.get(), .events = POLLIN};
  if (poll(&news, 1, std::max(static_cast<int>(patience.count()), 0)) <= 0) {
    return {.is_running = true};
  }
  if (ProcessWatch::Fate sent; read(from_parent.get(), &sent, sizeof sent) == sizeof sent)
    return sent;
  const ProcessWatch::Fate fate = job.fate();
  if (fate.is_running) std::this_thread::sleep_until(deadline);
  return fate;
}

}  // namespace

std::optional<int> run_detached(Job& job, const std::function<void(const WaitForJob&)>& record,
                                const std::function<void()>& after_fork) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return std::nullopt;
  const Descriptor from_parent{ends[0]};
  std::optional<Descriptor> to_detached{ends[1]};
  const ProcessWatch watch{job.pid()};

  const pid_t detached = fork();
  if (detached < 0) return std::nullopt;
  if (detached == 0) {
    setsid();
    to_detached.reset();
    record([&](Clock::time_point deadline) { return await_fate(from_parent, watch, deadline); });
    _exit(0);
  }
  after_fork();
  const ProcessWatch::Fate fate{.wait_status = job.wait(),
                                .was_asked_to_end = job.was_asked_to_end()};
  [[maybe_unused]] const ssize_t sent = write(to_detached->get(), &fate, sizeof fate);
  to_detached.reset();
  int detached_status = 0;
  waitpid(detached, &detached_status, 0);
  return detached_status;
}

}  // namespace stepscope::recorder
