#include "trace/merge/parts.h"

#include <algorithm>
#include <limits>

namespace stepscope::trace {
namespace {

bool is_reading(const StackSample& /*sample*/) { return true; }
bool is_reading(const CounterSample& sample) { return sample.unit != TextId{}; }
bool is_reading(const auto& /*event*/) { return false; }

}  // namespace

bool Part::says(const std::string& key, std::string_view value) const {
  const auto entry = source->metadata.find(key);
  return entry != source->metadata.end() && entry->second == value;
}

bool Part::is_snapshot() const { return says("format", "memory-snapshot"); }

bool Part::is_companion() const {
  return is_snapshot() || says("format", "memory-timeline") || says("format", "compile-log");
}

std::vector<Part> find_parts(Catalog& catalog, std::span<RankEvents> by_source) {
  using Limits = std::numeric_limits<std::int64_t>;
  std::vector<Part> parts;
  for (std::size_t index = 0; index < by_source.size(); ++index) {
    Part part{&catalog.sources[static_cast<SourceId>(index)], &by_source[index], Limits::max(),
              Limits::min()};
    bool counts_readings = false;
    const auto extend = [&](const auto& events) {
      for (const auto& event : events) {
        if (is_reading(event) != counts_readings) continue;
        const std::int64_t start_ns = part.source->clock_base_ns + time_of(event);
        part.start_ns = std::min(part.start_ns, start_ns);
        part.end_ns = std::max(part.end_ns, start_ns + duration_of(event));
      }
    };
    for_each_array(extend, *part.events);
    counts_readings = part.has_only_readings = part.start_ns > part.end_ns;
    if (counts_readings) for_each_array(extend, *part.events);
    if (part.start_ns <= part.end_ns) parts.push_back(part);
  }
  return parts;
}

}  // namespace stepscope::trace
