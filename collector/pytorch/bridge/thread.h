// What one thread is doing, as far as that decides the category of what it allocates.
#pragma once

#include <stepscope/probe.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "callers.h"
#include "site_cache.h"

namespace stepscope::bridge {

// The same as `Activity` in probe/python/interpreter.h, whose hooks set it.
enum class Activity : int {
  none,
  loading,
  updating,
  compiling,
  differentiating,
  making_buckets,
  gathering_weights
};

// An open operator.
struct Call {
  const void* identity = nullptr;
  const PythonFrame* frame = nullptr;
  // Shared with the operators that it calls itself. Numbers go up over all threads.
  std::uint64_t number = 0;
  stepscope_category category = STEPSCOPE_CATEGORY_UNKNOWN;
  stepscope_site module = 0;
  bool is_in_backward = false;
  bool awaits_node = false;  // Autograd's wrapper, before the derivative in it has begun.
};

// Ranges that other threads have ended. Only the thread that began them can close them.
struct EndedRanges {
  std::atomic<bool> has_any{false};
  std::mutex mutex;
  std::vector<stepscope_range> ranges;
};

struct CollectiveThread;

bool is_any_thread_differentiating();
// The line that has called the backward pass which is running, if one is.
Place place_of_backward_pass();

// Tells the user that `subject`, in the plural, are no longer recorded.
void report_failure(const char* subject, const std::exception& error);

struct Thread {
  static Thread& current() { return own != nullptr ? *own : make_own(); }
  // Null if the thread has run no operator.
  static Thread* existing() { return own; }

  Activity activity = Activity::none;
  std::vector<Call> calls;
  std::vector<stepscope_tensor> inputs;  // Room to describe those of one operator.
  std::vector<std::int64_t> settings;
  std::shared_ptr<EndedRanges> ended_ranges = std::make_shared<EndedRanges>();
  std::shared_ptr<CollectiveThread> collectives;  // Null until it has called one.
  Callers callers;
  SiteCache sites;

 private:
  static Thread& make_own();

  // A plain pointer, since tensors are also freed after a thread's C++ objects are gone. The model
  // makes it one load, and loaders keep room for a few such bytes in libraries that are opened
  // late.
  [[gnu::tls_model("initial-exec")]] static inline thread_local Thread* own = nullptr;
};

}  // namespace stepscope::bridge
