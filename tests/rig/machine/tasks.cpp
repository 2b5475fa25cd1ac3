#include "tests/rig/machine/tasks.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <utility>

#include "tests/rig/machine/memory.h"
#include "tests/rig/machine/session.h"
#include "tests/rig/rig.h"

namespace stepscope::rig {
namespace {

// A real queue is finite too.
constexpr std::size_t most_pending = 4096;

auto& pending = *new std::deque<std::shared_ptr<Task>>;

unsigned devices_of(const Activity& activity) {
  if (activity.kind != Activity::Kind::copy) return 1U << activity.device;
  return 1U << activity.source_device | 1U << activity.destination_device;
}

// False if it waits for a peer.
bool try_to_run(Job& job) {
  Activity& activity = job.activity;
  if (!job.run || sticky_error(activity.device)) return true;
  open_devices(devices_of(activity));
  bool is_ready = true;
  try {
    run_guarded([&] {
      if (activity.start_ns == 0) activity.start_ns = observed_ns();
      is_ready = !job.ready || job.ready();
      if (is_ready) job.run();
    });
    check_margins();
  } catch (const Failure& failure) {
    complain(std::string{activity.name ? activity.name : "a transfer"} + " " + failure.reason);
    sticky_error(activity.device) = failure.status;
    return true;
  }
  activity.end_ns = observed_ns();
  if (is_ready && job.is_seen) tell(activity);
  return is_ready;
}

void push_oldest_first(Tasks& stack, const Tasks& tasks) {
  const auto old_size = std::ssize(stack);
  std::ranges::copy_if(tasks, std::back_inserter(stack), [](auto& task) { return !task->is_done; });
  std::ranges::sort(stack.begin() + old_size, stack.end(), {}, &Task::number);
}

// False if it has come to a task that waits for a peer.
bool advance(const Tasks& goals) {
  Tasks stack;
  push_oldest_first(stack, goals);
  while (!stack.empty()) {
    const std::shared_ptr<Task> task = stack.back();
    if (!task->is_done) {
      push_oldest_first(stack, task->after);
      if (stack.back() != task) continue;
      if (!try_to_run(task->job)) return false;
      task->is_done = true;
      task->done_at = std::chrono::steady_clock::now();
      task->after.clear();
      task->job.run = nullptr;
      task->job.ready = nullptr;
    }
    stack.pop_back();
  }
  return true;
}

void close_up() {
  open_devices(0);
  while (!pending.empty() && pending.front()->is_done) pending.pop_front();
}

}  // namespace

std::shared_ptr<Task> queue_task(Job job, Tasks after) {
  static std::uint64_t last_number = 0;
  if (pending.size() >= most_pending) {
    advance({pending.begin(), pending.begin() + most_pending / 2});
    close_up();
  }
  job.activity.correlation = this_thread().correlation;
  return pending.emplace_back(
      std::make_shared<Task>(Task{std::move(job), std::move(after), ++last_number}));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the original may change in a pause.
void finish(Tasks tasks) {
  while (!advance(tasks)) {
    // The peer may be waiting for something else that this process has queued.
    for (const auto& task : Tasks{pending.begin(), pending.end()})
      if (task->job.ready) advance({task});
    close_up();
    pause_unlocked();
  }
  close_up();
  for (const auto& task : tasks)
    if (const cudaError_t error = sticky_error(task->job.activity.device)) throw Failure{error, ""};
}

void finish_device(int device) {
  Tasks tasks;
  std::ranges::copy_if(pending, std::back_inserter(tasks),
                       [&](auto& task) { return task->job.activity.device == device; });
  finish(std::move(tasks));
}

void query(const Tasks& tasks) {
  bool is_new = false;
  for (const auto& task : tasks)
    is_new |= !task->is_done && !std::exchange(task->was_queried, true);
  const bool is_done = !is_new && advance(tasks);
  close_up();
  if (!is_done) throw Failure{cudaErrorNotReady, ""};
  finish(tasks);
}

}  // namespace stepscope::rig
