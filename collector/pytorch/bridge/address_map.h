#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "blocks.h"

namespace stepscope::bridge {

// Every allocation of a job comes here, also in steps without detail, and the kernels in between
// empty the caches. So the table is tiny, and a new entry takes the place that was last given up.
template <class Value>
class AddressMap {
 public:
  // Null if there is none. It lasts until the next change.
  Value* find(Address address) {
    const std::uint32_t entry = slots_[place_of(address)].entry;
    return entry != none ? &entries_[entry].value : nullptr;
  }

  void set(Address address, const Value& value) {
    if (unused_.empty()) grow();
    Slot& slot = slots_[place_of(address)];
    if (slot.entry == none) {
      slot = {hash_of(address), unused_.back()};
      unused_.pop_back();
    }
    entries_[slot.entry] = {address, value};
  }

  // Never throws.
  void erase(Address address) {
    std::size_t hole = place_of(address);
    if (slots_[hole].entry == none) return;
    unused_.push_back(slots_[hole].entry);
    // Those that had to pass this slot move up, so that no search ends before them.
    for (std::size_t at = wrap(hole + 1); slots_[at].entry != none; at = wrap(at + 1)) {
      if (wrap(at - slots_[at].hash) >= wrap(at - hole))
        slots_[std::exchange(hole, at)] = slots_[at];
    }
    slots_[hole] = {};
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Slot& slot : slots_) {
      if (slot.entry != none) visit(entries_[slot.entry].address, entries_[slot.entry].value);
    }
  }

 private:
  static constexpr std::uint32_t none = ~0U;

  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t entry = none;
  };

  struct Entry {
    Address address;
    Value value;
  };

  static std::uint32_t hash_of(Address address) {
    const std::uint64_t key = reinterpret_cast<std::uintptr_t>(address.pointer) + address.device;
    return key * 0x9e37'79b9'7f4a'7c15 >> 32;
  }

  std::size_t wrap(std::size_t place) const { return place & (slots_.size() - 1); }

  std::size_t place_of(Address address) const {
    const std::uint32_t hash = hash_of(address);
    for (std::size_t at = wrap(hash);; at = wrap(at + 1)) {
      const Slot& slot = slots_[at];
      if (slot.entry == none || (slot.hash == hash && entries_[slot.entry].address == address))
        return at;
    }
  }

  // Changes nothing unless it has all the memory that it needs.
  void grow() {
    const std::size_t known = entries_.size();
    std::vector<Slot> other(2 * slots_.size());
    unused_.reserve(slots_.size());
    entries_.resize(slots_.size());
    for (std::size_t entry = entries_.size(); entry-- > known;) unused_.push_back(entry);
    slots_.swap(other);
    for (const Slot& slot : other) {
      if (slot.entry != none) slots_[place_of(entries_[slot.entry].address)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);  // Open addressing, at most half full.
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> unused_;
};

}  // namespace stepscope::bridge
