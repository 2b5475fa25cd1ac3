#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "collector/recorder/spool/bytes.h"
#include "trace/model/events.h"

namespace stepscope::recorder {

// The arguments that the tails of records stand for. They repeat every step, so each is decoded
// once.
class TailCache {
 public:
  // `decode` gives nothing for a damaged tail, and the result is then null. It lasts until the next
  // call.
  template <class Decode>
  const trace::ArgumentsId* find(std::string_view tail, Decode decode) {
    const Known::value_type*& recent = recent_[slot_of(tail)];
    if (recent != nullptr && recent->first == tail) return &recent->second;
    auto known = known_.find(tail);
    if (known == known_.end()) {
      const std::optional<trace::ArgumentsId> arguments = decode();
      if (!arguments) return nullptr;
      if (known_.size() == most_known) clear();
      known = known_.emplace(tail, *arguments).first;
    }
    recent = &*known;
    return &known->second;
  }

  void clear() {
    known_.clear();
    std::ranges::fill(recent_, nullptr);
  }

 private:
  // Tails may differ where their arguments do not, so the catalog's size is no bound.
  static constexpr std::size_t most_known = 1 << 16;
  static constexpr int slot_bits = 13;

  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Known = std::unordered_map<std::string, trace::ArgumentsId, Hash, std::equal_to<>>;

  // A rough hash will do, since tails that share a slot only cost a search of the map.
  static std::size_t slot_of(std::string_view tail) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    std::uint64_t sum = 0;
    Bytes rest = std::as_bytes(std::span{tail});
    while (const auto word = take<std::uint64_t>(rest)) sum = std::rotl(sum, 11) + *word;
    return (sum ^ sum >> 32) * golden_ratio >> (64 - slot_bits);
  }

  Known known_;
  // The latest entry of the map in each slot. Searching the map takes several times as long.
  std::vector<const Known::value_type*> recent_{std::size_t{1} << slot_bits, nullptr};
};

}  // namespace stepscope::recorder
