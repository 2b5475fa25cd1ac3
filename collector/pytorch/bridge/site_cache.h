// The sites of a thread's latest operators. A step has thousands of operators and few sites, and
// the probe's own table is several cache lines away.
#pragma once

#include <stepscope/probe.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "callers.h"

namespace stepscope::bridge {

class SiteCache {
 public:
  // Only for kinds whose sites last, which those of ranges need not.
  stepscope_site find(stepscope_kind kind, std::string_view name, Place place = {}) {
    std::uint64_t ending = 0;
    if (name.size() < sizeof ending || name.size() > longest_name) return ask(kind, name, place);
    std::memcpy(&ending, &name[name.size() - sizeof ending], sizeof ending);
    const std::uint64_t key = ending + name.size() + (std::uint64_t{place.line} << 20);
    Entry& entry = entries_[key * 0x9e37'79b9'7f4a'7c15 >> (64 - index_bits)];
    if (entry.line != place.line || entry.file != place.file || entry.kind != kind ||
        std::string_view{entry.name.data(), entry.name_size} != name) {
      entry = {place.file, place.line, ask(kind, name, place), static_cast<std::uint8_t>(kind),
               static_cast<std::uint8_t>(name.size())};
      std::copy(name.begin(), name.end(), entry.name.begin());
    }
    return entry.site;
  }

 private:
  static constexpr std::size_t longest_name = 46;
  static constexpr int index_bits = 9;

  struct alignas(64) Entry {
    const char* file = nullptr;  // Equal names of files have one address.
    std::uint32_t line = 0;
    stepscope_site site = 0;
    std::uint8_t kind = 0;
    std::uint8_t name_size = 0;
    std::array<char, longest_name> name{};
  };

  static stepscope_site ask(stepscope_kind kind, std::string_view name, Place place) {
    return stepscope_site_of(kind, STEPSCOPE_ROLE_NONE, name.data(), name.size(), place.file,
                             place.line);
  }

  std::array<Entry, 1 << index_bits> entries_{};
};

}  // namespace stepscope::bridge
