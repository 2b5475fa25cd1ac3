#include "engine/cpu/parallel.h"

#include <omp.h>
#include <pthread.h>
#include <stepscope/device.hpp>

#include <algorithm>
#include <atomic>

#include "engine/core/errors.h"

namespace stepscope {
namespace {

// OpenMP's own setting is per thread, and ends the process if it cannot start that many.
constexpr int max_threads = 1024;

// OpenMP's threads do not survive a fork, and the child would wait for them for ever.
std::atomic<bool> is_forked_child = false;
thread_local bool computes_alone = false;

std::atomic<int>& thread_count() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  static std::atomic<int> count = omp_get_max_threads();
  return count;
}

}  // namespace

void set_num_threads(int count) {
  if (count < 1 || count > max_threads) {
    engine::fail("set_num_threads", "the count {} must be from 1 to {}", count, max_threads);
  }
  thread_count() = count;
}

int get_num_threads() {
  return is_forked_child || computes_alone ? 1 : thread_count().load(std::memory_order_relaxed);
}

void engine::cpu::compute_on_this_thread_alone() { computes_alone = true; }

void engine::cpu::run_on_threads(std::int64_t count, RangeBody body, const void* context) {
  // Always the whole team, because OpenMP ends and restarts threads when its size changes.
  const int threads = get_num_threads();
  if (threads == 1) {
    body(context, 0, count);
    return;
  }
#pragma omp parallel num_threads(threads)
  {
    const std::int64_t share = ceil_div(count, omp_get_num_threads());
    const std::int64_t begin = share * omp_get_thread_num();
    if (begin < count) body(context, begin, std::min(begin + share, count));
  }
}

}  // namespace stepscope
