#include "blocks.h"

#include <atomic>
#include <map>
#include <new>

#include "address_map.h"
#include "shared.h"
#include "thread.h"

namespace stepscope::bridge {
namespace {

struct Block {
  std::int64_t bytes = 0;
  stepscope_category category = STEPSCOPE_CATEGORY_UNKNOWN;
  std::uint64_t call = 0;  // That made it or, if none did, the latest to begin on any thread.
  bool has_call = false;
  bool is_foreign = false;
};

// Events are reported under its lock, so that a census falls between two of them.
struct Book {
  AddressMap<Block> blocks;
  std::map<stepscope_device, std::int64_t> reserved_bytes{{STEPSCOPE_DEVICE_CPU, -1}};
};

std::atomic<std::uint64_t> latest_call{0};

// Outside operators, compiled code allocates its results and the bindings wrap numbers.
stepscope_category category_between_calls(const Thread* thread) {
  switch (thread != nullptr ? thread->activity : Activity::none) {
    case Activity::loading: return STEPSCOPE_CATEGORY_INPUT;
    case Activity::updating: return STEPSCOPE_CATEGORY_TEMPORARY;
    case Activity::making_buckets: return STEPSCOPE_CATEGORY_GRADIENT;
    case Activity::gathering_weights: return STEPSCOPE_CATEGORY_PARAMETER;
    case Activity::compiling: return STEPSCOPE_CATEGORY_UNKNOWN;
    case Activity::differentiating: return STEPSCOPE_CATEGORY_AUTOGRAD_DETAIL;
    case Activity::none: break;
  }
  const PythonFrame* frame = innermost_frame();
  // Autograd runs a GPU's backward pass on a thread of its own, which has no Python.
  if (frame == nullptr && is_any_thread_differentiating())
    return STEPSCOPE_CATEGORY_AUTOGRAD_DETAIL;
  return thread != nullptr && Callers::is_in_module(frame) ? STEPSCOPE_CATEGORY_ACTIVATION
                                                           : STEPSCOPE_CATEGORY_UNKNOWN;
}

Block describe_new_block(std::int64_t bytes) {
  const Thread* thread = Thread::existing();
  // FSDP gathers weights inside autograd's operators too.
  if (thread != nullptr && !thread->calls.empty() &&
      thread->activity != Activity::gathering_weights)
    return {bytes, thread->calls.back().category, thread->calls.back().number, true};
  return {bytes, category_between_calls(thread), latest_call.load(std::memory_order_relaxed)};
}

// Whether it has served a single operator: its own or, as a pool's scratch does, another thread's.
bool dies_young(const Block& block) {
  if (!block.has_call) {
    return block.category == STEPSCOPE_CATEGORY_UNKNOWN &&
           latest_call.load(std::memory_order_relaxed) - block.call <= 1;
  }
  const Thread* thread = Thread::existing();
  return thread != nullptr && !thread->calls.empty() && thread->calls.back().number == block.call;
}

int certainty_of(stepscope_category category) {
  switch (category) {
    case STEPSCOPE_CATEGORY_PARAMETER: return 4;
    case STEPSCOPE_CATEGORY_GRADIENT: return 3;
    case STEPSCOPE_CATEGORY_OPTIMIZER_STATE: return 2;
    case STEPSCOPE_CATEGORY_UNKNOWN: return 0;
    default: return 1;
  }
}

void add_block(Address address, const Block& block) {
  const Shared<Book> book;
  book->blocks.set(address, block);
  stepscope_allocate(address.device, address.pointer, block.bytes, block.category);
}

void add_block_if_possible(Address address, const Block& block) noexcept {
  try {
    add_block(address, block);
  } catch (const std::bad_alloc&) {
    stepscope_report_omission("a block of memory is missing: there was no memory to list it");
  }
}

void list_live_blocks(void*) {
  const Shared<Book> book;
  book->blocks.for_each([](Address address, const Block& block) {
    stepscope_live_block(address.device, address.pointer, block.bytes, block.category);
  });
  for (const auto& [device, bytes] : book->reserved_bytes) stepscope_census_done(device, bytes);
}

}  // namespace

std::uint64_t next_call_number() { return latest_call.fetch_add(1, std::memory_order_relaxed) + 1; }

void start_counting_blocks() {
  Shared<Book>::make();  // Its own handlers of a fork must come before ours.
  // What a child inherits counts in its parent. Destroying the old book would copy its pages.
  pthread_atfork(nullptr, nullptr, [] { new (&*Shared<Book>{}) Book; });
  stepscope_add_allocator(list_live_blocks, nullptr);
}

void note_allocation(Address address, std::int64_t bytes) noexcept {
  add_block_if_possible(address, describe_new_block(bytes));
}

void note_scratch(Address address, std::int64_t bytes) noexcept {
  add_block_if_possible(address, {bytes, STEPSCOPE_CATEGORY_TEMPORARY});
}

void note_free(Address address) noexcept {
  const Shared<Book> book;
  const Block* found = book->blocks.find(address);
  if (found == nullptr) return;
  if (found->category != STEPSCOPE_CATEGORY_TEMPORARY && dies_young(*found))
    stepscope_correct_category(address.device, address.pointer, STEPSCOPE_CATEGORY_TEMPORARY);
  stepscope_free(address.device, address.pointer);
  book->blocks.erase(address);
}

void note_reserved_change(stepscope_device device, std::int64_t bytes) noexcept {
  const Shared<Book> book;
  stepscope_reserved(device, book->reserved_bytes[device] += bytes);
}

stepscope_category category_at(Address address) {
  const Shared<Book> book;
  const Block* found = book->blocks.find(address);
  return found != nullptr ? found->category : STEPSCOPE_CATEGORY_UNKNOWN;
}

bool learn_category(Address address, stepscope_category category) {
  const Shared<Book> book;
  Block* found = book->blocks.find(address);
  if (found == nullptr) return false;
  if (certainty_of(category) > certainty_of(found->category)) {
    found->category = category;
    stepscope_correct_category(address.device, address.pointer, category);
  }
  return true;
}

void add_earlier(Address address, std::int64_t bytes, stepscope_category category) {
  add_block_if_possible(address, {bytes, category});
}

void add_foreign(Address address, std::int64_t bytes, stepscope_category category) {
  add_block(address, {bytes, category, 0, false, true});
}

// An allocator may have been given the address since.
void remove_foreign(Address address) {
  const Shared<Book> book;
  const Block* found = book->blocks.find(address);
  if (found == nullptr || !found->is_foreign) return;
  stepscope_free(address.device, address.pointer);
  book->blocks.erase(address);
}

// These two tell what a GPU's allocator held before we began to follow it.
extern "C" {

STEPSCOPE_API void stepscope_bridge_add_earlier_block(stepscope_device device, const void* pointer,
                                                      std::int64_t bytes) {
  add_earlier({device, pointer}, bytes, STEPSCOPE_CATEGORY_UNKNOWN);
}

STEPSCOPE_API void stepscope_bridge_set_reserved(stepscope_device device, std::int64_t bytes) {
  const Shared<Book> book;
  stepscope_reserved(device, book->reserved_bytes[device] = bytes);
}
}

}  // namespace stepscope::bridge
