// Making one job of sources that were written apart. Each guess is noted in a source's health.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/model/model.h"

namespace stepscope::trace {

// A source that has events.
struct Part {
  bool says(const std::string& key, std::string_view value) const;  // In its metadata.
  bool is_snapshot() const;
  // A memory or compile record, which does not show the work of a step.
  bool is_companion() const;
  bool overlaps(const Part& other) const {
    return start_ns < other.end_ns && other.start_ns < end_ns;
  }

  Source* source = nullptr;
  RankEvents* events = nullptr;
  // These include its clock's base. The recorder reads stacks and the machine while a process only
  // waits, so those count only where there is nothing else.
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  bool has_only_readings = false;
};

std::vector<Part> find_parts(Catalog& catalog, std::span<RankEvents> by_source);

// The same run may arrive twice, as a PyTorch trace and as its import, say.
void drop_repeats(std::vector<Part>& parts);

// Moves the parts whose clocks cannot be related to the others behind them, where their events
// fall into no step.
void place_on_one_axis(std::span<Part> parts);

// Of what two parts tell, keeps one telling.
void drop_overlaps(const Catalog& catalog, std::span<Part> parts);
// The same, for the memory of one rank's parts.
void keep_one_memory_account(const Catalog& catalog, std::span<Part* const> parts);

}  // namespace stepscope::trace
