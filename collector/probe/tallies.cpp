// The calls of tally.h.
#include "collector/probe/tallies.h"

#include <stepscope/tally.h>

#include <algorithm>
#include <new>
#include <utility>

#include "collector/probe/census.h"
#include "collector/probe/process.h"

// NOLINTNEXTLINE(readability-identifier-naming): it is named in C.
struct alignas(64) stepscope_tally {
  // Null while no block is counted.
  std::atomic<stepscope::spool::SharedTally*> shared{nullptr};
  std::int64_t bytes = 0;
  std::int64_t peak_bytes = 0;   // Since the last report.
  std::int64_t timed_bytes = 0;  // The peak for which the clock was last read.
  bool has_changed = false;
  bool is_retired = false;
  std::uint16_t slot = 0;
  std::int16_t device = STEPSCOPE_DEVICE_CPU;
  stepscope_tally_visit visit = nullptr;
  void* allocator = nullptr;
  stepscope_tally* next = nullptr;
};

namespace stepscope::probe {
namespace {

std::atomic<stepscope_tally*> tallies{nullptr};
std::atomic<std::size_t> slots_taken{0};
std::atomic<bool> may_count{false};

[[gnu::tls_model("initial-exec")]] constinit thread_local std::uint32_t seen_polls = 0;

std::size_t index_of(stepscope_category category) {
  return std::min<std::size_t>(category, STEPSCOPE_CATEGORY_UNKNOWN);
}

spool::SharedTally* shared_of(const stepscope_tally* tally) {
  return tally != nullptr ? tally->shared.load(std::memory_order_relaxed) : nullptr;
}

void visit_tallies(bool wants_blocks) {
  for (const stepscope_tally* tally = tallies.load(); tally != nullptr; tally = tally->next) {
    if (shared_of(tally) != nullptr) tally->visit(tally->allocator, wants_blocks ? 1 : 0);
  }
}

[[gnu::noinline]] spool::SharedTally* begin_counting(stepscope_tally& tally) {
  const ThreadState* thread = tally.is_retired ? nullptr : recording_thread();
  if (thread == nullptr) return nullptr;
  spool::SharedTally& shared = thread->spool().header().tallies[tally.slot];
  shared.device = tally.device;
  shared.is_in_use = 1;
  tally.shared.store(&shared, std::memory_order_relaxed);
  return &shared;
}

// A rise has hundreds of new peaks. The clock is read only for those that are clearly higher.
[[gnu::noinline]] void note_peak(stepscope_tally& tally, spool::SharedTally& shared) {
  tally.peak_bytes = tally.bytes;
  shared.at_peak = shared.now;
  if (tally.bytes <= tally.timed_bytes + tally.timed_bytes / 8) return;
  tally.timed_bytes = tally.bytes;
  if (const ThreadState* thread = recording_thread()) shared.peak_ticks = thread->spool().ticks();
}

void write_counts(const stepscope_tally& tally, const spool::Counts& counts, std::uint64_t ticks) {
  report_of_tally({.change = spool::MemoryChange::counted,
                   .device = tally.device,
                   .ticks = ticks,
                   .address = tally.slot},
                  std::as_bytes(std::span{counts}));
}

}  // namespace

void report_tallies() { visit_tallies(false); }

void list_counted_blocks() { visit_tallies(true); }

void allow_counting() { may_count.store(true, std::memory_order_relaxed); }

void follow_detail_with_tallies() {
  allow_counting();
  if (stepscope_wants_detail() != 0) list_counted_blocks();
}

void stop_counting() {
  may_count = false;
  list_counted_blocks();
}

void retire_tallies_after_fork() {
  for (stepscope_tally* tally = tallies.exchange(nullptr); tally != nullptr; tally = tally->next) {
    tally->shared = nullptr;
    tally->is_retired = true;
  }
  slots_taken = 0;
  may_count = false;
}

}  // namespace stepscope::probe

using namespace stepscope::probe;
using stepscope::spool::MemoryChange;

stepscope_tally* stepscope_add_tally(stepscope_device device, stepscope_tally_visit visit,
                                     void* allocator) {
  const std::size_t slot = slots_taken++;
  if (visit == nullptr || slot >= stepscope::spool::most_tallies) return nullptr;
  auto* added = new (std::nothrow) stepscope_tally{.slot = static_cast<std::uint16_t>(slot),
                                                   .device = static_cast<std::int16_t>(device),
                                                   .visit = visit,
                                                   .allocator = allocator,
                                                   .next = tallies.load()};
  while (added != nullptr && !tallies.compare_exchange_weak(added->next, added)) {
  }
  return added;
}

int stepscope_tally_allocate(stepscope_tally* tally, int64_t bytes, stepscope_category category) {
  auto* shared = shared_of(tally);
  bool counts = stepscope_wants_detail() == 0 && stepscope_is_recording() != 0 &&
                may_count.load(std::memory_order_relaxed) &&
                bytes <= stepscope::spool::most_counted_bytes;
  if (counts && shared == nullptr && tally != nullptr) shared = begin_counting(*tally);
  if (shared == nullptr) return 0;
  // Each thread lists its first block after a poll. That shows the recorder which threads are at
  // work, so that a long step is not taken for a hang.
  const std::uint32_t polls = shared->polls.load(std::memory_order_relaxed);
  counts = counts && polls == seen_polls;
  if (!counts) [[unlikely]] {
    seen_polls = polls;
    stepscope_tally_report(tally);
    return 0;
  }
  shared->now[index_of(category)] += bytes;
  tally->has_changed = true;
  tally->bytes += bytes;
  if (tally->bytes > tally->peak_bytes) note_peak(*tally, *shared);
  return 1;
}

void stepscope_tally_free(stepscope_tally* tally, int64_t bytes, stepscope_category category) {
  auto* shared = shared_of(tally);
  if (shared == nullptr) return;
  shared->now[index_of(category)] -= bytes;
  tally->bytes -= bytes;
  tally->has_changed = true;
}

void stepscope_tally_recategorize(stepscope_tally* tally, int64_t bytes, stepscope_category from,
                                  stepscope_category to) {
  auto* shared = shared_of(tally);
  if (shared == nullptr) return;
  shared->now[index_of(from)] -= bytes;
  shared->now[index_of(to)] += bytes;
  tally->has_changed = true;
}

void stepscope_tally_report(stepscope_tally* tally) {
  auto* shared = shared_of(tally);
  if (shared == nullptr || !std::exchange(tally->has_changed, false)) return;
  if (shared->peak_ticks != 0) write_counts(*tally, shared->at_peak, shared->peak_ticks);
  write_counts(*tally, shared->now, 0);
  shared->peak_ticks = 0;
  tally->peak_bytes = tally->bytes;
  tally->timed_bytes = 0;
}

const uint32_t* stepscope_tally_polls(const stepscope_tally* tally) {
  const auto* shared = shared_of(tally);
  return shared != nullptr ? reinterpret_cast<const uint32_t*>(&shared->polls) : nullptr;
}

void stepscope_tally_clear(stepscope_tally* tally) {
  auto* shared = shared_of(tally);
  if (shared == nullptr) return;
  stepscope_tally_report(tally);
  report_of_tally(
      {.change = MemoryChange::uncounted, .device = tally->device, .address = tally->slot});
  shared->is_in_use = 0;
  shared->now = {};
  tally->bytes = tally->peak_bytes = 0;
  tally->shared = nullptr;
}

void stepscope_tally_list(stepscope_tally* tally, const void* address, int64_t bytes,
                          stepscope_category category) {
  if (tally == nullptr || tally->is_retired) return;
  report_of_tally({.change = MemoryChange::listed,
                   .category = static_cast<std::uint8_t>(category),
                   .device = tally->device,
                   .address = reinterpret_cast<std::uintptr_t>(address),
                   .bytes = bytes});
}
