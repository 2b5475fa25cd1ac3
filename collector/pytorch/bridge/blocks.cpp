#include "blocks.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>
#include <mutex>
#include <new>

#include "backlog.h"
#include "device_blocks.h"
#include "spin_lock.h"
#include "thread.h"

namespace stepscope::bridge {
namespace {

// Outside a module the whole Python stack must be read to know so. Without detail, that is done
// once for this part of a device's live bytes, and the small blocks in between are `unknown`.
constexpr std::int64_t looks_for_live_bytes = 128;

// All that a small allocation between windows touches, on one page and mostly in one cache line.
// Its lock guards the book too. Events are reported under it, so that a census falls between two.
struct alignas(4096) Front {
  SpinLock lock;
  bool was_in_module = false;
  std::int64_t bytes_since_look = 0;
  std::int64_t bytes_between_looks = 0;
  Backlog backlog;
};

Front front;

struct Book {
  // The host, and then every GPU that PyTorch can number.
  std::array<DeviceBlocks, std::numeric_limits<std::int8_t>::max() + 2> devices;
  std::size_t devices_in_use = 0;
  AddressMap<bool> gradient_sizes;
};

// It is never destroyed, since tensors are freed until the very end.
Book& the_book() {
  static Book* const book = new Book;
  return *book;
}

std::atomic<std::uint64_t> latest_call{0};

[[gnu::noinline]] stepscope_category category_of_rare(Activity activity) {
  switch (activity) {
    case Activity::loading: return STEPSCOPE_CATEGORY_INPUT;
    case Activity::making_buckets: return STEPSCOPE_CATEGORY_GRADIENT;
    case Activity::gathering_weights: return STEPSCOPE_CATEGORY_PARAMETER;
    default: return STEPSCOPE_CATEGORY_UNKNOWN;
  }
}

// Outside operators, compiled code allocates its results and the bindings wrap numbers. In a step
// without detail, all is outside operators.
stepscope_category category_between_calls(const Thread* thread, std::int64_t bytes) {
  // The usual ones come first. A switch would become a table, which is one more cache line.
  const Activity activity = thread != nullptr ? thread->activity : Activity::none;
  if (activity == Activity::updating) return STEPSCOPE_CATEGORY_TEMPORARY;
  if (activity == Activity::differentiating) return STEPSCOPE_CATEGORY_AUTOGRAD_DETAIL;
  if (activity != Activity::none) return category_of_rare(activity);
  // Autograd runs a GPU's backward pass on a thread of its own, which has no Python.
  if (is_any_thread_differentiating() && innermost_frame() == nullptr)
    return STEPSCOPE_CATEGORY_AUTOGRAD_DETAIL;
  if (thread == nullptr) return STEPSCOPE_CATEGORY_UNKNOWN;
  front.bytes_since_look += bytes;
  if (front.was_in_module || stepscope_wants_detail() != 0 ||
      front.bytes_since_look >= front.bytes_between_looks) {
    front.bytes_since_look = 0;
    front.was_in_module = Callers::is_in_module(innermost_frame());
  }
  return front.was_in_module ? STEPSCOPE_CATEGORY_ACTIVATION : STEPSCOPE_CATEGORY_UNKNOWN;
}

Block describe_new_block(std::int64_t bytes) {
  const Thread* thread = Thread::existing();
  // FSDP gathers weights inside autograd's operators too.
  if (thread != nullptr && !thread->calls.empty() &&
      thread->activity != Activity::gathering_weights)
    return {bytes, thread->calls.back().number, thread->calls.back().category, true};
  return {bytes, latest_call.load(std::memory_order_relaxed),
          category_between_calls(thread, bytes)};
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

// Without detail no operator is open. One without a name stands in, to tell the line. 0 if none.
stepscope_site site_of_users_line() noexcept try {
  Place place = Thread::current().callers.find_place(innermost_frame());
  if (place.file == nullptr) place = place_of_backward_pass();
  if (place.file == nullptr) return 0;
  return stepscope_site_of(STEPSCOPE_KIND_OPERATOR, STEPSCOPE_ROLE_NONE, "", 0, place.file,
                           place.line);
} catch (const std::bad_alloc&) {
  return 0;
}

void report_all(void*, int wants_blocks);

// From here to OpenBook, all needs the lock.

DeviceBlocks& blocks_of(Book& book, stepscope_device device) {
  const std::size_t place = device + 1;
  DeviceBlocks& blocks = book.devices[place];
  if (!blocks.is_open()) {
    blocks.open(device, report_all);
    book.devices_in_use = std::max(book.devices_in_use, place + 1);
  }
  return blocks;
}

[[gnu::noinline]] void enter_allocation(Book& book, Address address, Block& block) noexcept {
  // Without detail no operator tells what a backward pass keeps, but a gradient has a known size.
  if (block.category == STEPSCOPE_CATEGORY_AUTOGRAD_DETAIL && stepscope_wants_detail() == 0 &&
      book.gradient_sizes.find(block.bytes) != nullptr)
    block.category = STEPSCOPE_CATEGORY_GRADIENT;
  try {
    DeviceBlocks& blocks = blocks_of(book, address.device);
    const bool is_counted = blocks.add(address.pointer, block);
    if (is_counted != front.backlog.is_open())
      front.backlog.open(is_counted ? blocks.polls() : nullptr);
    front.bytes_between_looks = blocks.live_bytes() / looks_for_live_bytes;
  } catch (const std::bad_alloc&) {
    DeviceBlocks::report_missing_block();
  }
}

[[gnu::noinline]] void enter_free(Book& book, Address address) noexcept {
  DeviceBlocks& blocks = book.devices[address.device + 1];
  if (blocks.remove_if_counted(address.pointer)) return;
  DeviceBlocks::Listed* found = blocks.find_listed(address.pointer);
  if (found == nullptr) return;
  if (found->value.category != STEPSCOPE_CATEGORY_TEMPORARY && dies_young(found->value))
    blocks.correct(address.pointer, STEPSCOPE_CATEGORY_TEMPORARY);
  blocks.remove(found);
}

[[gnu::noinline]] Book& up_to_date_book() {
  Book& book = the_book();
  for (const Backlog::Change& change : front.backlog)
    book.devices[change.device + 1].prefetch(change.pointer);
  for (const Backlog::Change& change : front.backlog) {
    const Address address{change.device, change.pointer};
    if (change.bytes < 0) {
      enter_free(book, address);
    } else {
      Block block{change.bytes, 0, static_cast<stepscope_category>(change.category)};
      enter_allocation(book, address, block);
    }
  }
  front.backlog.clear();
  return book;
}

// Gives the book to one thread at a time. While holding it, take neither another lock nor the GIL.
class OpenBook {
 public:
  Book* operator->() const { return &book_; }
  DeviceBlocks& operator[](stepscope_device device) const { return blocks_of(book_, device); }

  void report(bool wants_blocks) const {
    for (std::size_t place = 0; place < book_.devices_in_use; ++place)
      book_.devices[place].report(wants_blocks);
    if (wants_blocks) front.backlog.open(nullptr);
  }

 private:
  std::scoped_lock<SpinLock> lock_{front.lock};
  Book& book_ = up_to_date_book();
};

// Of every device, since the backlog may hold the first counted blocks of another.
void report_all(void*, int wants_blocks) { OpenBook{}.report(wants_blocks != 0); }

void list_live_blocks(void*) {
  const OpenBook book;
  book[STEPSCOPE_DEVICE_CPU];  // The host always answers.
  for (const DeviceBlocks& blocks : book->devices) {
    if (blocks.is_open()) blocks.take_census();
  }
}

template <class Describe>
void note_block(Address address, std::int64_t bytes, Describe describe) noexcept {
  const std::scoped_lock lock{front.lock};
  if (front.backlog.has_room_for(bytes) && !front.backlog.is_new_poll()) {
    front.backlog.add_allocation(address, bytes, describe().category);
  } else if (address.device != STEPSCOPE_DEVICE_CPU || stepscope_is_recording() != 0) {
    // A GPU's blocks are followed between recordings too, since nothing else could find them.
    Block block = describe();
    enter_allocation(up_to_date_book(), address, block);
  }
}

}  // namespace

std::uint64_t next_call_number() { return latest_call.fetch_add(1, std::memory_order_relaxed) + 1; }

void start_counting_blocks() {
  the_book();
  // What a child inherits counts in its parent. Destroying the old book would copy its pages.
  pthread_atfork([] { front.lock.lock(); }, [] { front.lock.unlock(); },
                 [] {
                   new (&the_book()) Book;
                   new (&front) Front;
                 });
  stepscope_add_allocator(list_live_blocks, nullptr);
}

void expect_allocation() noexcept {
  __builtin_prefetch(&front, 1);
  __builtin_prefetch(Thread::existing());
}

[[gnu::flatten]] void note_allocation(Address address, std::int64_t bytes) noexcept {
  note_block(address, bytes, [bytes] { return describe_new_block(bytes); });
}

void note_scratch(Address address, std::int64_t bytes) noexcept {
  note_block(address, bytes, [bytes] { return Block{bytes, 0, STEPSCOPE_CATEGORY_TEMPORARY}; });
}

void note_free(Address address, bool may_be_large) noexcept {
  const std::scoped_lock lock{front.lock};
  if (!may_be_large && front.backlog.has_room_for(0)) {
    front.backlog.add_free(address);
  } else {
    enter_free(up_to_date_book(), address);
  }
}

void note_reserved_change(stepscope_device device, std::int64_t bytes) noexcept {
  const OpenBook book;
  DeviceBlocks& blocks = book[device];
  blocks.set_reserved(blocks.reserved_bytes() + bytes);
}

void note_out_of_memory(stepscope_device device, std::int64_t requested_bytes) noexcept {
  const stepscope_site line = stepscope_wants_detail() == 0 ? site_of_users_line() : 0;
  const OpenBook book;
  book.report(true);
  if (line != 0) stepscope_begin(line);
  stepscope_out_of_memory(device, requested_bytes);
  if (line != 0) stepscope_end();
}

stepscope_category category_at(Address address) {
  return OpenBook{}->devices[address.device + 1].find(address.pointer).category;
}

bool learn_category(Address address, stepscope_category category) {
  const OpenBook book;
  DeviceBlocks& blocks = book->devices[address.device + 1];
  const Block found = blocks.find(address.pointer);
  if (found.bytes < 0) return false;
  if (certainty_of(category) > certainty_of(found.category))
    blocks.correct(address.pointer, category);
  if (category == STEPSCOPE_CATEGORY_GRADIENT && found.bytes > 0)
    book->gradient_sizes.set(found.bytes, true);
  return true;
}

void add_earlier(Address address, std::int64_t bytes, stepscope_category category) try {
  OpenBook{}[address.device].add_listed(address.pointer, {bytes, 0, category});
} catch (const std::bad_alloc&) {
  DeviceBlocks::report_missing_block();
}

void add_foreign(Address address, std::int64_t bytes, stepscope_category category) {
  OpenBook{}[address.device].add_listed(address.pointer, {bytes, 0, category, false, true});
}

// An allocator may have been given the address since.
void remove_foreign(Address address) {
  const OpenBook book;
  DeviceBlocks& blocks = book[address.device];
  DeviceBlocks::Listed* found = blocks.find_listed(address.pointer);
  if (found != nullptr && found->value.is_foreign) blocks.remove(found);
}

// These two tell what a GPU's allocator held before we began to follow it.
extern "C" {

STEPSCOPE_API void stepscope_bridge_add_earlier_block(stepscope_device device, const void* pointer,
                                                      std::int64_t bytes) {
  add_earlier({device, pointer}, bytes, STEPSCOPE_CATEGORY_UNKNOWN);
}

STEPSCOPE_API void stepscope_bridge_set_reserved(stepscope_device device, std::int64_t bytes) {
  OpenBook{}[device].set_reserved(bytes);
}
}

}  // namespace stepscope::bridge
