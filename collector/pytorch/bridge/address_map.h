#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace stepscope::bridge {

// Every allocation of a job comes here, also in steps without detail, and the kernels in between
// empty the caches. So a value lies beside its key, and most searches read one cache line.
// No key is 0.
template <class Value>
class AddressMap {
 public:
  struct Entry {
    std::uintptr_t key = 0;
    Value value{};
  };

  std::size_t size() const { return size_; }

  // Null if there is none. It lasts until the next change.
  Entry* find(std::uintptr_t key) {
    if (size_ == 0) return nullptr;
    Entry& entry = place_of(key);
    return entry.key != 0 ? &entry : nullptr;
  }

  void prefetch(std::uintptr_t key) const { __builtin_prefetch(entries_.data() + home_of(key), 1); }

  // After this, the next `set` does not throw.
  void make_room() {
    if (size_ == room_) grow();
  }

  // Returns what it replaces, whose key is 0 if that is nothing.
  Entry set(std::uintptr_t key, const Value& value) {
    make_room();
    const Entry before = std::exchange(place_of(key), {key, value});
    size_ += before.key == 0 ? 1 : 0;
    return before;
  }

  void erase(Entry* entry) noexcept {
    std::size_t hole = entry - entries_.data();
    // Those that had to pass this place move up, so that no search ends before them.
    for (std::size_t at = wrap(hole + 1); entries_[at].key != 0; at = wrap(at + 1)) {
      if (wrap(at - home_of(entries_[at].key)) >= wrap(at - hole))
        entries_[std::exchange(hole, at)] = entries_[at];
    }
    entries_[hole].key = 0;
    --size_;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Entry& entry : entries_) {
      if (entry.key != 0) visit(entry.key, entry.value);
    }
  }

 private:
  static constexpr std::size_t first_size = 64;
  // Up to this size a table is kept emptier, since a collision costs a mispredicted branch.
  static constexpr std::size_t small_size = 4096;

  std::size_t wrap(std::size_t place) const { return place & mask_; }
  std::size_t home_of(std::uintptr_t key) const { return wrap(key * 0x9e37'79b9'7f4a'7c15 >> 32); }

  Entry& place_of(std::uintptr_t key) {
    std::size_t at = home_of(key);
    while (entries_[at].key != key && entries_[at].key != 0) at = wrap(at + 1);
    return entries_[at];
  }

  // Changes nothing unless it has all the memory that it needs.
  [[gnu::noinline]] void grow() {
    std::vector<Entry> other(entries_.empty() ? first_size : 2 * entries_.size());
    entries_.swap(other);
    mask_ = entries_.size() - 1;
    room_ = entries_.size() / (entries_.size() <= small_size ? 4 : 2);
    for (const Entry& entry : other) {
      if (entry.key != 0) place_of(entry.key) = entry;
    }
  }

  std::vector<Entry> entries_;
  std::size_t mask_ = 0;
  std::size_t size_ = 0;
  std::size_t room_ = 0;
};

}  // namespace stepscope::bridge
