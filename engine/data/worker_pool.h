#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "engine/data/batch_maker.h"

namespace stepscope::data {

// Threads that make batches. They share one queue, so work never waits behind a busy worker while
// another is free.
class WorkerPool {
 public:
  explicit WorkerPool(const LoaderState& loader);
  // Drops the work that is left, but waits for the examples in hand, since they use the dataset.
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  void submit(BatchPlan plan);
  // Waits for the oldest batch that was submitted, or for any if order does not matter.
  MadeBatch take();

 private:
  struct Job {
    std::int64_t ticket;  // Counts submissions.
    BatchPlan plan;
  };
  struct Result {
    std::int64_t ticket;
    MadeBatch made;
  };

  void work(int worker);
  std::optional<Job> next_job();
  void finish(Result result);
  std::deque<Result>::iterator find_wanted();
  void stop_and_join();
  static void stop_all_at_exit();

  const LoaderState& loader_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable_any job_added_;
  std::condition_variable job_finished_;
  std::deque<Job> jobs_;
  std::deque<Result> results_;  // In the order of finishing.
  std::int64_t submitted_ = 0;
  std::int64_t taken_ = 0;
  int busy_workers_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace stepscope::data
