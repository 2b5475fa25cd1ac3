// The memory calls of probe.h, and the census that repairs their losses.
#include <stepscope/probe.h>

#include <new>

#include "collector/probe/census.h"
#include "collector/probe/process.h"
#include "collector/probe/tallies.h"

namespace stepscope::probe {
namespace {

using spool::MemoryChange;

struct Allocator {
  stepscope_census census;
  void* context;
  Allocator* next;
};

std::atomic<Allocator*> allocators{nullptr};
std::atomic<bool> census_is_running{false};
// Once one event is lost the rest would give wrong totals, so all are dropped until a census.
std::atomic<bool> events_were_lost{false};

struct Block {
  stepscope_device device = STEPSCOPE_DEVICE_CPU;
  const void* address = nullptr;
  std::int64_t bytes = 0;
  stepscope_category category = STEPSCOPE_CATEGORY_UNKNOWN;
};

bool append(ThreadState& thread, const spool::MemoryRecord& record,
            std::span<const std::byte> tail = {}) {
  const bool written = thread.writer().append(record, tail);
  if (!written && allocators.load() != nullptr) {
    events_were_lost = true;
    census_is_due = true;
  }
  return written;
}

bool write(ThreadState& thread, MemoryChange change, const Block& block) {
  const bool is_failure = change == MemoryChange::out_of_memory;
  if (events_were_lost.load(std::memory_order_relaxed) && !is_failure) return false;
  const bool has_owner = change == MemoryChange::allocate || is_failure;
  return append(thread,
                spool::MemoryRecord{.change = change,
                                    .category = static_cast<std::uint8_t>(block.category),
                                    .device = static_cast<std::int16_t>(block.device),
                                    .order = thread.spool().take_order(),
                                    .ticks = thread.spool().ticks(),
                                    .address = reinterpret_cast<std::uintptr_t>(block.address),
                                    .bytes = block.bytes,
                                    .owner = has_owner ? thread.owner() : 0,
                                    .module = has_owner ? thread.module() : 0});
}

void report_event(MemoryChange change, const Block& block) {
  ThreadState* thread = recording_thread();
  if (thread != nullptr && !write(*thread, change, block)) thread->spool().count_drop();
}

// A census that is cut short is taken again, so its records do not count as dropped.
void report_census(MemoryChange change, const Block& block) {
  if (ThreadState* thread = recording_thread()) write(*thread, change, block);
}

}  // namespace

std::atomic<bool> census_is_due{false};

void take_census() {
  const ThreadState* thread = recording_thread();
  if (thread == nullptr || !thread->spool().has_room() || census_is_running.exchange(true)) return;
  list_counted_blocks();
  census_is_due = false;
  if (const Allocator* allocator = allocators.load()) {
    const bool after_loss = events_were_lost.exchange(false);
    report_census(after_loss ? MemoryChange::recount_begin : MemoryChange::census_begin, {});
    for (; allocator != nullptr; allocator = allocator->next) allocator->census(allocator->context);
  }
  census_is_running = false;
}

void report_of_tally(spool::MemoryRecord record, std::span<const std::byte> tail) {
  ThreadState* thread = recording_thread();
  if (thread == nullptr) return;
  record.order = thread->spool().take_order();
  if (record.ticks == 0) record.ticks = thread->spool().ticks();
  if (events_were_lost.load(std::memory_order_relaxed) || !append(*thread, record, tail))
    thread->spool().count_drop();
}

void forget_lost_memory_events() { events_were_lost = false; }

void forget_census_after_fork() {
  census_is_due = false;
  census_is_running = false;
  events_were_lost = false;
  retire_tallies_after_fork();
}

}  // namespace stepscope::probe

using namespace stepscope::probe;

void stepscope_allocate(stepscope_device device, const void* address, int64_t bytes,
                        stepscope_category category) {
  report_event(MemoryChange::allocate, {device, address, bytes, category});
}

void stepscope_recategorize(stepscope_device device, const void* address,
                            stepscope_category category) {
  report_event(MemoryChange::recategorize,
               {.device = device, .address = address, .category = category});
}

void stepscope_correct_category(stepscope_device device, const void* address,
                                stepscope_category category) {
  report_event(MemoryChange::correct_category,
               {.device = device, .address = address, .category = category});
}

void stepscope_free(stepscope_device device, const void* address) {
  report_event(MemoryChange::free, {.device = device, .address = address});
}

void stepscope_reserved(stepscope_device device, int64_t total_bytes) {
  report_event(MemoryChange::reserved, {.device = device, .bytes = total_bytes});
}

void stepscope_out_of_memory(stepscope_device device, int64_t requested_bytes) {
  report_event(MemoryChange::out_of_memory, {.device = device, .bytes = requested_bytes});
}

void stepscope_add_allocator(stepscope_census census, void* allocator) {
  if (census == nullptr) return;
  auto* added = new (std::nothrow) Allocator{census, allocator, allocators.load()};
  if (added == nullptr) return;
  while (!allocators.compare_exchange_weak(added->next, added)) {
  }
  // Not now: the allocator may be half built, or holding its lock.
  census_is_due = true;
}

void stepscope_live_block(stepscope_device device, const void* address, int64_t bytes,
                          stepscope_category category) {
  report_census(MemoryChange::live_block, {device, address, bytes, category});
}

void stepscope_census_done(stepscope_device device, int64_t reserved_bytes) {
  report_census(MemoryChange::census_done, {.device = device, .bytes = reserved_bytes});
}
