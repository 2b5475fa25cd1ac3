// The live blocks of one device, and what the probe is told of them. Between windows of detail new
// blocks are only counted (see <stepscope/tally.h>). They have a table of their own, which stays
// small and in the caches however many tensors the model has.
#pragma once

#include <stepscope/tally.h>

#include <cstdint>
#include <new>
#include <utility>

#include "address_map.h"

namespace stepscope::bridge {

struct Block {
  std::int64_t bytes = 0;
  std::uint64_t call = 0;  // That made it or, if none did, the latest to begin on any thread.
  stepscope_category category = STEPSCOPE_CATEGORY_UNKNOWN;
  bool has_call = false;
  bool is_foreign = false;
};

class DeviceBlocks {
 public:
  bool is_open() const { return is_open_; }
  // `visit` must call `report` under the caller's lock.
  void open(stepscope_device device, stepscope_tally_visit visit) {
    is_open_ = true;
    device_ = device;
    tally_ = stepscope_add_tally(device, visit, nullptr);
  }

  std::int64_t live_bytes() const { return live_bytes_; }

  const std::uint32_t* polls() const { return stepscope_tally_polls(tally_); }

  void prefetch(const void* pointer) const { counted_.prefetch(key_of(pointer)); }

  // These two throw std::bad_alloc, and have then changed nothing. True if it is only counted.
  bool add(const void* pointer, const Block& block) {
    counted_.make_room();
    if (stepscope_tally_allocate(tally_, block.bytes, block.category) == 0) {
      add_listed(pointer, block);
      return false;
    }
    live_bytes_ += block.bytes;
    const auto before = counted_.set(key_of(pointer), Counted{block.bytes, block.category});
    if (before.key != 0) uncount(before.value);
    return true;
  }

  [[gnu::noinline]] void add_listed(const void* pointer, const Block& block) {
    live_bytes_ += block.bytes - list(key_of(pointer), block);
    stepscope_tally_report(tally_);
    stepscope_allocate(device_, pointer, block.bytes, block.category);
  }

  // False if it is not one of those.
  bool remove_if_counted(const void* pointer) noexcept {
    auto* const found = counted_.find(key_of(pointer));
    if (found == nullptr) return false;
    uncount(found->value);
    counted_.erase(found);
    return true;
  }

  using Listed = AddressMap<Block>::Entry;

  Listed* find_listed(const void* pointer) { return listed_.find(key_of(pointer)); }

  void remove(Listed* listed) noexcept {
    stepscope_tally_report(tally_);
    stepscope_free(device_, pointer_of(listed->key));
    live_bytes_ -= listed->value.bytes;
    listed_.erase(listed);
  }

  // Its size and category, whether it is counted or listed. The size is negative if it is neither.
  Block find(const void* pointer) {
    if (const auto* counted = counted_.find(key_of(pointer)))
      return {counted->value.bytes(), 0, counted->value.category()};
    const Listed* listed = find_listed(pointer);
    return listed != nullptr ? listed->value : Block{-1};
  }

  void correct(const void* pointer, stepscope_category category) noexcept {
    if (auto* const found = counted_.find(key_of(pointer))) {
      const Counted before = std::exchange(found->value, {found->value.bytes(), category});
      stepscope_tally_recategorize(tally_, before.bytes(), before.category(), category);
    } else if (Listed* listed = find_listed(pointer)) {
      listed->value.category = category;
      stepscope_tally_report(tally_);
      stepscope_correct_category(device_, pointer, category);
    }
  }

  std::int64_t reserved_bytes() const { return reserved_bytes_; }
  void set_reserved(std::int64_t bytes) noexcept {
    stepscope_tally_report(tally_);
    stepscope_reserved(device_, reserved_bytes_ = bytes);
  }

  void report(bool wants_blocks) noexcept {
    stepscope_tally_report(tally_);
    if (!wants_blocks) return;
    stepscope_tally_clear(tally_);
    // A new table, since one that a burst has made large would slow every later window.
    std::exchange(counted_, {}).for_each([&](std::uintptr_t key, Counted block) {
      try {
        live_bytes_ -= list(key, {block.bytes(), 0, block.category()});
        stepscope_tally_list(tally_, pointer_of(key), block.bytes(), block.category());
      } catch (const std::bad_alloc&) {
        report_missing_block();
      }
    });
  }

  void take_census() const {
    listed_.for_each([&](std::uintptr_t key, const Block& block) {
      stepscope_live_block(device_, pointer_of(key), block.bytes, block.category);
    });
    stepscope_census_done(device_, device_ == STEPSCOPE_DEVICE_CPU ? -1 : reserved_bytes_);
  }

  static void report_missing_block() {
    stepscope_report_omission("a block of memory is missing: there was no memory to list it");
  }

 private:
  // In one word, so that four entries share a cache line.
  class Counted {
   public:
    Counted() = default;
    Counted(std::int64_t bytes, stepscope_category category) : bits_{bytes << 8 | category} {}
    std::int64_t bytes() const { return bits_ >> 8; }
    stepscope_category category() const { return static_cast<stepscope_category>(bits_ & 0xff); }

   private:
    std::int64_t bits_ = 0;
  };

  static std::uintptr_t key_of(const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
  }
  static const void* pointer_of(std::uintptr_t key) {
    return reinterpret_cast<const void*>(key);  // NOLINT(performance-no-int-to-ptr)
  }

  void uncount(Counted block) {
    live_bytes_ -= block.bytes();
    stepscope_tally_free(tally_, block.bytes(), block.category());
  }

  // Returns the size of a block whose end was not seen, and whose address this one takes.
  std::int64_t list(std::uintptr_t key, const Block& block) {
    const Listed before = listed_.set(key, block);
    return before.key != 0 ? before.value.bytes : 0;
  }

  AddressMap<Counted> counted_;
  stepscope_tally* tally_ = nullptr;
  std::int64_t live_bytes_ = 0;
  bool is_open_ = false;
  stepscope_device device_ = STEPSCOPE_DEVICE_CPU;
  std::int64_t reserved_bytes_ = 0;
  AddressMap<Block> listed_;
};

}  // namespace stepscope::bridge
