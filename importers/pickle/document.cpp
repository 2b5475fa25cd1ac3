#include "importers/pickle/document.h"

#include <algorithm>
#include <bit>

namespace stepscope::importers::pickle {
namespace {

constexpr std::uint32_t most_searched_keys = 64;
constexpr std::size_t recent_list_slots = std::size_t{1} << 16;
constexpr std::int64_t first_large_integer = std::int64_t{1} << (32 - type_bits);

Value encode(Type type, std::size_t index) {
  return static_cast<Value>(index << type_bits | static_cast<std::size_t>(type));
}

}  // namespace

Document::Document(const Limits& limits) : limits_{limits}, recent_lists_(recent_list_slots) {}

std::optional<std::int64_t> Document::integer(Value value) const {
  if (type_of(value) == Type::small_integer) return index_of(value);
  if (type_of(value) == Type::large_integer) return integers_[index_of(value)];
  return std::nullopt;
}

std::string_view Document::text(Value value) const {
  return type_of(value) == Type::text ? texts_[index_of(value)] : std::string_view{};
}

Value Document::find(Value dict, Value key) const {
  if (type_of(dict) != Type::dict) return Value::none;
  const Container& pairs = container(dict);
  auto cell = cells_.begin() + pairs.offset;
  for (auto left = std::min(pairs.size / 2, most_searched_keys); left > 0; --left, cell += 2) {
    if (*cell == key) return cell[1];
  }
  return Value::none;
}

std::vector<std::pair<Value, Value>> Document::pairs(Value dict, std::size_t most) const {
  std::vector<std::pair<Value, Value>> found;
  const Container range = type_of(dict) == Type::dict ? container(dict) : Container{};
  for (std::size_t at = 0; at + 1 < range.size && found.size() < most; at += 2)
    found.emplace_back(cells_[range.offset + at], cells_[range.offset + at + 1]);
  return found;
}

std::uint64_t Document::contents_id(Value value) const {
  if (!is_container(value) || container(value).size == 0) return 0;
  return std::uint64_t{container(value).offset} << 32 | container(value).size;
}

Value Document::add_integer(std::int64_t number) {
  if (number >= 0 && number < first_large_integer) return encode(Type::small_integer, number);
  integers_.push_back(number);
  return make(Type::large_integer, integers_.size() - 1);
}

Value Document::add_text(std::string_view text) {
  if (const auto known = text_values_.find(text); known != text_values_.end()) return known->second;
  const Value value = make(Type::text, texts_.size());
  text_values_.emplace(texts_.emplace_back(text), value);
  return value;
}

Value Document::add_container(Type type) {
  containers_.emplace_back();
  return make(type, containers_.size() - 1);
}

void Document::append(Value target, std::span<const Value> values) {
  if (values.empty()) return;
  Container& into = containers_[index_of(target)];
  std::size_t depth = into.depth;
  for (const Value value : values) {
    if (is_container(value)) depth = std::max<std::size_t>(depth, container(value).depth + 1);
  }
  if (depth > limits_.depth)
    throw OverLimit{"nests more than " + std::to_string(limits_.depth) + " deep"};
  into.depth = depth;
  if (into.size > 0) {
    grow(into, values);
  } else {
    into.offset = type_of(target) == Type::list ? store_or_share(values) : store(values);
  }
  into.size += values.size();
}

void Document::mark_partial(Value target) { containers_[index_of(target)].is_partial = true; }

Value Document::make(Type type, std::size_t index) const {
  check_count(index + 1);
  return encode(type, index);
}

void Document::check_count(std::size_t count) const {
  if (count > limits_.values)
    throw OverLimit{"holds more than " + std::to_string(limits_.values) + " values"};
}

std::uint32_t Document::store(std::span<const Value> values) {
  const std::size_t offset = cells_.size();
  check_count(offset + values.size());
  cells_.insert(cells_.end(), values.begin(), values.end());
  return offset;
}

// Most of a snapshot is lists of frames, of which few differ.
std::uint32_t Document::store_or_share(std::span<const Value> values) {
  const std::string_view bytes{reinterpret_cast<const char*>(values.data()), values.size_bytes()};
  std::uint32_t& offset = recent_lists_[std::hash<std::string_view>{}(bytes) % recent_list_slots];
  // Room that a growing list has yet to fill reads as None.
  const bool is_known = offset + values.size() <= cells_.size() &&
                        std::ranges::find(values, Value::none) == values.end() &&
                        std::equal(values.begin(), values.end(), cells_.begin() + offset);
  if (!is_known) offset = store(values);
  return offset;
}

void Document::grow(Container& target, std::span<const Value> values) {
  const std::size_t size = target.size + values.size();
  if (!target.has_room || size > std::bit_ceil(target.size)) {
    const std::size_t offset = cells_.size();
    check_count(offset + std::bit_ceil(size));
    cells_.resize(offset + std::bit_ceil(size));
    std::copy_n(cells_.begin() + target.offset, target.size, cells_.begin() + offset);
    target.offset = offset;
    target.has_room = true;
  }
  std::ranges::copy(values, cells_.begin() + target.offset + target.size);
}

}  // namespace stepscope::importers::pickle
