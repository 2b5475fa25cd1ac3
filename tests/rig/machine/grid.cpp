// Blocks run one at a time, and in a block each warp runs as far as it can before the next starts.
// Every other block takes its threads backwards. So code that lacks a barrier reads too early.
#include "tests/rig/machine/grid.h"

#include <algorithm>
#include <array>
#include <span>

#include "tests/rig/machine/failure.h"
#include "tests/rig/machine/fiber.h"
#include "tests/rig/machine/memory.h"

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;
// NOLINTEND(readability-identifier-naming)

namespace stepscope::rig {
namespace {

enum class State : std::uint8_t { unstarted, runnable, at_warp, at_barrier, finished };

struct Thread {
  uint3 index;
  State state;
  Context context;
  unsigned mask;        // The lanes that it waits for, and then those that came.
  int barrier;          // The line of the one that it waits at.
  std::uint64_t value;  // What it brings to either.
};

struct Block {
  const Kernel* kernel;
  void* const* arguments;
  int size;
  bool is_backwards;
  bool has_waited;  // Whether any thread has.
  int running;
  int votes;
  Context scheduler;
  std::array<Thread, 1024> threads;
  std::array<std::uint64_t, warp_size> exchanged;
} block;

void enter(int thread) {
  block.running = thread;
  threadIdx = block.threads[thread].index;
}

// A finished fiber never returns from these two, and the thread sanitizer would count their frames.
[[gnu::no_sanitize_thread]] void leave(State state) {
  Thread& thread = block.threads[block.running];
  thread.state = state;
  switch_context(&thread.context, block.scheduler);
}

// Until a thread waits, one fiber runs them all.
[[gnu::no_sanitize_thread]] void fiber_main() {
  const int step = block.is_backwards ? -1 : 1;
  while (true) {
    block.kernel->signature.call(block.kernel->address, block.arguments);
    const int next = block.running + step;
    if (block.has_waited || next < 0 || next == block.size) leave(State::finished);
    block.threads[block.running].state = State::finished;
    enter(next);
  }
}

void resume(int index) {
  Thread& thread = block.threads[index];
  if (thread.state == State::unstarted)
    thread.context = new_context(index, fiber_main);
  else if (thread.state != State::runnable)
    return;
  enter(index);
  switch_context(&block.scheduler, thread.context);
}

// Lets go each group of lanes that is complete. One that has left the kernel is not waited for.
bool release_lanes(std::span<Thread> warp) {
  const auto lanes_where = [&](auto condition) {
    unsigned lanes = 0;
    for (unsigned lane = 0; lane < warp.size(); ++lane)
      lanes |= unsigned{condition(warp[lane])} << lane;
    return lanes;
  };
  bool has_released = false;
  for (const Thread& waiter : warp) {
    if (waiter.state != State::at_warp) continue;
    const unsigned mask = waiter.mask;
    require(mask >> (&waiter - warp.data()) & 1, cudaErrorLaunchFailure,
            "has a lane that is not in the mask that it gave");
    const unsigned present = lanes_where(
        [&](const Thread& lane) { return lane.state == State::at_warp && lane.mask == mask; });
    const unsigned alive =
        lanes_where([](const Thread& lane) { return lane.state != State::finished; });
    if (present != (mask & alive)) continue;
    for (unsigned lane = 0; lane < warp.size(); ++lane) {
      if (!(present >> lane & 1)) continue;
      block.exchanged[lane] = warp[lane].value;
      warp[lane].mask = present;
      warp[lane].state = State::runnable;
    }
    has_released = true;
  }
  return has_released;
}

int in_order(int turn, int count) { return block.is_backwards ? count - 1 - turn : turn; }

void run_warp(int first) {
  const int lanes = std::min(warp_size, block.size - first);
  do {
    for (int turn = 0; turn < lanes; ++turn) resume(first + in_order(turn, lanes));
  } while (block.has_waited && release_lanes(std::span{block.threads}.subspan(first, lanes)));
}

// False if all threads have finished.
bool release_barrier(std::span<Thread> threads) {
  const Thread leader = threads.front();
  block.votes = 0;
  for (Thread& thread : threads) {
    require(thread.state != State::at_warp, cudaErrorLaunchFailure,
            "has lanes that wait for others of their warp, which never come");
    require(thread.state == leader.state &&
                (leader.state == State::finished || thread.barrier == leader.barrier),
            cudaErrorLaunchFailure, "has a barrier that only some threads of a block reach");
    block.votes += thread.value != 0;
    thread.state = State::runnable;
  }
  return leader.state == State::at_barrier;
}

void run_block() {
  // A kernel whose threads never wait has no use for shared memory.
  if (block.has_waited)
    for (const auto variable : block.kernel->symbols.shared_variables)
      std::ranges::fill(variable, poison);
  block.has_waited = false;
  const std::span threads = std::span{block.threads}.first(block.size);
  for (Thread& thread : threads) thread.state = State::unstarted;
  const int warps = (block.size + warp_size - 1) / warp_size;
  do {
    for (int turn = 0; turn < warps; ++turn) run_warp(in_order(turn, warps) * warp_size);
  } while (block.has_waited && release_barrier(threads));
  block.is_backwards = !block.is_backwards;
}

template <class Visit>
void for_each_index(dim3 size, Visit visit) {
  for (unsigned z = 0; z < size.z; ++z)
    for (unsigned y = 0; y < size.y; ++y)
      for (unsigned x = 0; x < size.x; ++x) visit(uint3{x, y, z});
}

}  // namespace

Meeting meet_warp(unsigned mask, std::uint64_t value) {
  Thread& thread = block.threads[block.running];
  thread.mask = mask;
  thread.value = value;
  block.has_waited = true;
  leave(State::at_warp);
  return {block.exchanged.data(), thread.mask, block.running % warp_size};
}

int meet_block(int line, bool vote) {
  Thread& thread = block.threads[block.running];
  thread.barrier = line;
  thread.value = vote;
  block.has_waited = true;
  leave(State::at_barrier);
  return block.votes;
}

void run_grid(const Kernel& kernel, void* const* arguments, dim3 blocks, dim3 threads) {
  gridDim = blocks;
  blockDim = threads;
  block.kernel = &kernel;
  block.arguments = arguments;
  block.is_backwards = false;
  block.has_waited = true;  // So that the first block's shared memory is poisoned.
  block.size = 0;
  for_each_index(threads, [](uint3 index) { block.threads[block.size++].index = index; });
  for_each_index(blocks, [](uint3 index) {
    blockIdx = index;
    run_block();
  });
}

}  // namespace stepscope::rig
