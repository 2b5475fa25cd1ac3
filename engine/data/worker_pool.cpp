#include "engine/data/worker_pool.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <set>
#include <string>
#include <system_error>
#include <utility>

#include "engine/core/errors.h"
#include "engine/cpu/parallel.h"

namespace stepscope::data {
namespace {

// Bounded, because the caller of exit may be a worker, or a dataset may wait for input for ever.
constexpr std::chrono::seconds patience_at_exit{1};

struct LivePools {
  pid_t process = getpid();  // A forked child has none of their threads.
  std::mutex mutex;
  std::set<WorkerPool*> pools;
};

LivePools& live_pools() {
  static auto* const live = new LivePools;  // A pool in static storage may outlive any static.
  return *live;
}

}  // namespace

WorkerPool::WorkerPool(const LoaderState& loader) : loader_{loader} {
  [[maybe_unused]] static const int registered = std::atexit(stop_all_at_exit);
  try {
    for (int worker = 0; worker < loader.options.workers; ++worker) {
      threads_.emplace_back(&WorkerPool::work, this, worker);
    }
  } catch (const std::system_error& error) {
    stop_and_join();
    engine::fail<std::runtime_error>("Loader", "only {} of {} workers could start: {}",
                                     threads_.size(), loader.options.workers, error.what());
  }
  const std::scoped_lock lock{live_pools().mutex};
  live_pools().pools.insert(this);
}

WorkerPool::~WorkerPool() {
  stop_and_join();
  const std::scoped_lock lock{live_pools().mutex};
  live_pools().pools.erase(this);
}

void WorkerPool::submit(BatchPlan plan) {
  {
    const std::scoped_lock lock{mutex_};
    jobs_.push_back({submitted_++, std::move(plan)});
  }
  job_added_.notify_one();
}

MadeBatch WorkerPool::take() {
  std::unique_lock lock{mutex_};
  const bool was_ready = find_wanted() != results_.end();
  job_finished_.wait(lock, [this] { return find_wanted() != results_.end(); });
  const auto wanted = find_wanted();
  MadeBatch made = std::move(wanted->made);
  made.held_batches = was_ready ? 0 : wanted - results_.begin();
  results_.erase(wanted);
  ++taken_;
  return made;
}

std::deque<WorkerPool::Result>::iterator WorkerPool::find_wanted() {
  return loader_.options.in_order ? std::ranges::find(results_, taken_, &Result::ticket)
                                  : results_.begin();
}

void WorkerPool::work(int worker) {
  const std::string name = "loader " + std::to_string(worker);
  pthread_setname_np(pthread_self(), name.c_str());
  stepscope_name_thread(name.c_str());
  engine::cpu::compute_on_this_thread_alone();
  while (const std::optional<Job> job = next_job()) {
    finish({job->ticket, make_batch(loader_, job->plan, stop_.get_token())});
  }
}

std::optional<WorkerPool::Job> WorkerPool::next_job() {
  std::unique_lock lock{mutex_};
  job_added_.wait(lock, stop_.get_token(), [this] { return !jobs_.empty(); });
  if (stop_.stop_requested()) return std::nullopt;
  Job job = std::move(jobs_.front());
  jobs_.pop_front();
  ++busy_workers_;
  return job;
}

void WorkerPool::finish(Result result) {
  {
    const std::scoped_lock lock{mutex_};
    results_.push_back(std::move(result));
    --busy_workers_;
  }
  job_finished_.notify_all();
}

void WorkerPool::stop_and_join() {
  stop_.request_stop();
  for (std::thread& thread : std::exchange(threads_, {})) thread.join();
}

// exit() from inside a loop leaves its pool alive while it destroys what the workers may be using.
void WorkerPool::stop_all_at_exit() {
  LivePools& live = live_pools();
  if (live.process != getpid()) return;
  const auto deadline = std::chrono::steady_clock::now() + patience_at_exit;
  const std::scoped_lock pools_lock{live.mutex};
  for (WorkerPool* pool : live.pools) {
    pool->stop_.request_stop();
    std::unique_lock lock{pool->mutex_};
    const bool is_idle =
        pool->job_finished_.wait_until(lock, deadline, [pool] { return pool->busy_workers_ == 0; });
    lock.unlock();
    for (std::thread& thread : std::exchange(pool->threads_, {})) {
      is_idle ? thread.join() : thread.detach();
    }
  }
}

}  // namespace stepscope::data
