// The devices' queued work. Nothing runs until the host waits for it, and then only what it must,
// the newest first. So work that lacks a dependency runs in the wrong order.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "tests/rig/observer.h"

namespace stepscope::rig {

struct Job {
  Activity activity;
  std::function<void()> run;  // None for a mere point in a stream.
  std::function<bool()> ready;
  bool is_seen = true;  // By the observer.
};

struct Task;
using Tasks = std::vector<std::shared_ptr<Task>>;

struct Task {
  Job job;
  Tasks after;
  std::uint64_t number = 0;  // In the order of queueing.
  bool is_done = false;
  bool was_queried = false;
  std::chrono::steady_clock::time_point done_at;
};

std::shared_ptr<Task> queue_task(Job job, Tasks after);

// These throw the sticky error of the tasks' device. They may release the lock for a while.
void finish(Tasks tasks);
void finish_device(int device);
// Throws "not ready" the first time that it is asked about an unfinished task, and then finishes.
void query(const Tasks& tasks);

}  // namespace stepscope::rig
