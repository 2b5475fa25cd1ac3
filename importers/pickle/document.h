// The plain data of a pickle, at four bytes a value. What the pickle shares stays shared, and
// nothing here follows a reference by itself, so a cycle is harmless.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "importers/pickle/limits.h"

namespace stepscope::importers::pickle {

// Tuples and sets are lists. `other` is None, a float, or an integer of more than 64 bits.
enum class Type : std::uint8_t { other, small_integer, large_integer, text, list, dict };

// Equal texts are equal values. Containers are equal only if they are the same object.
enum class Value : std::uint32_t { none };

constexpr int type_bits = 3;

constexpr Type type_of(Value value) {
  return static_cast<Type>(static_cast<std::uint32_t>(value) & ((1U << type_bits) - 1));
}

constexpr bool is_container(Value value) { return type_of(value) >= Type::list; }

// Asking a value for what it is not gives nothing: no integer, no text, no items.
class Document {
 public:
  explicit Document(const Limits& limits = {});
  // The index of texts points into their storage.
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  std::optional<std::int64_t> integer(Value value) const;
  std::string_view text(Value value) const;
  auto items(Value list) const {
    const Container range = type_of(list) == Type::list ? container(list) : Container{};
    const auto first = cells_.begin() + range.offset;
    return std::ranges::subrange{first, first + range.size};
  }
  // Looks among the first 64 keys, so that a huge dict costs little however often it is shared.
  Value find(Value dict, Value key) const;
  // The first `most` keys, each with its value.
  std::vector<std::pair<Value, Value>> pairs(Value dict, std::size_t most) const;
  // Two containers with the same number have the same items. 0 if there are none.
  std::uint64_t contents_id(Value value) const;
  // Whether the pickle ended inside this container.
  bool is_partial(Value value) const { return is_container(value) && container(value).is_partial; }

  // These throw OverLimit.
  Value add_integer(std::int64_t number);
  Value add_text(std::string_view text);
  Value add_container(Type type);
  // A dict takes keys and values in turn.
  void append(Value target, std::span<const Value> values);
  void mark_partial(Value target);

  const Limits& limits() const { return limits_; }

 private:
  struct Container {
    std::uint32_t offset = 0;  // In cells_.
    std::uint32_t size = 0;
    std::uint16_t depth = 1;
    bool has_room = false;  // Up to the next power of two. If not, its cells may be shared.
    bool is_partial = false;
  };

  static std::size_t index_of(Value value) { return static_cast<std::size_t>(value) >> type_bits; }
  const Container& container(Value value) const { return containers_[index_of(value)]; }
  Value make(Type type, std::size_t index) const;
  void check_count(std::size_t count) const;
  std::uint32_t store(std::span<const Value> values);
  std::uint32_t store_or_share(std::span<const Value> values);
  void grow(Container& target, std::span<const Value> values);

  Limits limits_;
  std::deque<Value> cells_;
  std::deque<Container> containers_;
  std::deque<std::int64_t> integers_;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, Value> text_values_;
  std::vector<std::uint32_t> recent_lists_;  // Offsets, by a hash of the items.
};

}  // namespace stepscope::importers::pickle
