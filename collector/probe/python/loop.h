// Which thread trains, and how far it has come. Only that thread's pauses hold up the job.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "collector/probe/python/evaluation.h"
#include "collector/probe/python/interpreter.h"

namespace stepscope::probe::python {

// Which hooks a thread is inside of.
struct Doing {
  const Object* updating = nullptr;  // The optimizer.
  std::uint32_t updates_begun = 0;
  bool is_loading = false;
  bool is_in_backward = false;  // A pass may start others, to recompute activations.
};

// The model is that of `this_thread_state`, for the same reason.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Doing doing;

// Whether Python wants its callbacks of these names.
inline std::atomic<bool> wants_before_step{false};
inline std::atomic<bool> wants_after_failure{false};
inline std::atomic<bool> wants_before_backward{false};

// Of a loader. Python tells its kind with these numbers.
struct Iterator {
  // A data set may have a loader of its own, whose batches are no steps.
  enum class Kind { unknown, inside_worker, plain, with_workers };

  Kind kind = Kind::unknown;
  bool is_in_use = false;  // The loop has not finished with its latest batch.
};

// Functions that return a bool give false if Python has raised.
class Loop {
 public:
  // A new one begins with each block and each forked child. None is destroyed, since another thread
  // may be inside a hook.
  static Loop& get() { return *current.load(std::memory_order_acquire); }
  static void start_over(pthread_t thread) { current = new Loop{thread}; }

  bool is_here() const { return thread_.load(std::memory_order_relaxed) == pthread_self(); }
  // Not so while it runs a data set's code, whose saves and models only prepare the data.
  bool is_at_work_here() const { return is_here() && !doing.is_loading; }
  bool has_begun() const { return steps_ > 0; }
  // Whether anything but a loader has reported a step.
  bool has_updated() const { return has_updated_; }

  // Any source but a loader is about to report a step.
  bool see_step();
  bool see_batch();

  // Calls `use` with the tracker. That may run Python, and with it a signal handler or another
  // thread, so an event that finds the tracker busy is passed over: to wait could be a deadlock.
  template <class Use>
  void track(Use use) {
    if (is_tracking_.exchange(true, std::memory_order_acquire)) return;
    use(tracker_);
    is_tracking_.store(false, std::memory_order_release);
  }

  void remember(const Object* iterator, Iterator state);
  // These two return what it was before. The first leaves it no longer in use.
  Iterator take_back(const Object* iterator);
  Iterator forget(const Object* iterator);

  std::atomic<std::uint64_t> updates{0};
  std::atomic<std::uint64_t> batches{0};

 private:
  explicit Loop(pthread_t thread) : thread_{thread} {}

  bool advance();
  bool describe();

  static inline std::atomic<Loop*> current{nullptr};

  std::atomic<pthread_t> thread_;
  std::atomic<std::uint64_t> steps_{0};  // Reports of any source, or batches while there is none.
  std::atomic<bool> has_updated_{false};
  std::atomic<bool> is_tracking_{false};
  EvaluationTracker tracker_;
  std::array<std::atomic<std::uint64_t>, 61> described_{};  // Hashes of stacks that ended a step.
  std::mutex mutex_;
  std::unordered_map<const Object*, Iterator> iterators_;
};

}  // namespace stepscope::probe::python
