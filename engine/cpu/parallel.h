#pragma once

#include <cstdint>

namespace stepscope::engine::cpu {

// From now on, the operators that this thread calls use no other thread.
void compute_on_this_thread_alone();

using RangeBody = void (*)(const void* context, std::int64_t begin, std::int64_t end);
void run_on_threads(std::int64_t count, RangeBody body, const void* context);

// Calls body(begin, end) on parts of [0, count), on several threads if there is enough work for
// them. `cost` is about how many elements one item touches. The body must not throw.
template <class Body>
void parallel_for(std::int64_t count, std::int64_t cost, const Body& body) {
  constexpr std::int64_t least_parallel_cost = 32768;
  if (count < 2 || count * cost < least_parallel_cost) {
    body(std::int64_t{0}, count);
    return;
  }
  const RangeBody call = [](const void* context, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Body*>(context))(begin, end);
  };
  run_on_threads(count, call, &body);
}

constexpr std::int64_t ceil_div(std::int64_t total, std::int64_t part) {
  return (total + part - 1) / part;
}

}  // namespace stepscope::engine::cpu
