#include "importers/snapshot/memory_events.h"

#include <algorithm>

namespace stepscope::importers::snapshot {
namespace {

using trace::absent;
using trace::MemoryAction;

std::int64_t change_of_reserve(const Entry& entry) {
  if (entry.action == Action::reserve) return entry.bytes;
  return entry.action == Action::release ? -entry.bytes : 0;
}

// Worked back from the final segments.
std::int64_t reserved_at_start(const DeviceState& device) {
  if (!device.reserved_bytes) return absent;
  std::int64_t change = 0;
  std::int64_t needed = 0;
  for (const Entry& entry : device.history) {
    change += change_of_reserve(entry);
    needed = std::max(needed, -change);
  }
  return std::max(*device.reserved_bytes - change, needed);
}

class EventWriter {
 public:
  EventWriter(const DeviceState& device, std::span<const Lifetime> lifetimes,
              const trace::MemoryEvent& blank, trace::Sink& sink)
      : to_make_{lifetimes}, current_{blank}, sink_{sink} {
    current_.reserved_bytes = reserved_at_start(device);
    for (const Lifetime& life : lifetimes) {
      if (life.freed != never) to_free_.push_back(&life);
    }
    std::ranges::stable_sort(to_free_, {}, &Lifetime::freed);
  }

  void advance(Moment now, std::int64_t time_ns) {
    current_.time_ns = time_ns;
    for (; !to_free_.empty() && to_free_.front()->freed <= now; to_free_.pop_front())
      add_block(*to_free_.front(), MemoryAction::free);
    for (; !to_make_.empty() && to_make_.front().made <= now; to_make_ = to_make_.subspan(1)) {
      add_block(to_make_.front(),
                now == before_history ? MemoryAction::preexisting : MemoryAction::allocate);
    }
  }

  void change_reserve(std::int64_t bytes) {
    if (current_.reserved_bytes == absent) return;
    current_.reserved_bytes += bytes;
    trace::MemoryEvent event = current_;
    event.action = MemoryAction::reserve;
    sink_.add(event);
  }

  void add_failure(const Entry& entry) {
    sink_.add(event_of(MemoryAction::out_of_memory, entry.bytes, entry.stack));
  }

 private:
  trace::MemoryEvent event_of(MemoryAction action, std::int64_t bytes, const Stack& stack) const {
    trace::MemoryEvent event = current_;
    event.action = action;
    event.bytes = bytes;
    event.owner = stack.owner;
    event.module = stack.module;
    return event;
  }

  void add_block(const Lifetime& life, MemoryAction action) {
    trace::MemoryEvent event = event_of(action, life.block->bytes, life.stack);
    event.address = life.block->address;
    event.category = life.category;
    sink_.add(event);
  }

  std::span<const Lifetime> to_make_;
  std::deque<const Lifetime*> to_free_;
  trace::MemoryEvent current_;
  trace::Sink& sink_;
};

}  // namespace

void add_memory_events(const DeviceState& device, std::span<const Lifetime> lifetimes,
                       const trace::MemoryEvent& blank, trace::Sink& sink) {
  EventWriter writer{device, lifetimes, blank, sink};
  writer.advance(before_history, 0);
  writer.change_reserve(0);
  Moment now = 0;
  for (const Entry& entry : device.history) {
    writer.advance(now++, entry.time_ns);
    if (const std::int64_t change = change_of_reserve(entry); change != 0)
      writer.change_reserve(change);
    if (entry.action == Action::out_of_memory) writer.add_failure(entry);
  }
  writer.advance(
      after_history,
      std::max(blank.time_ns, device.history.empty() ? 0 : device.history.back().time_ns));
}

}  // namespace stepscope::importers::snapshot
