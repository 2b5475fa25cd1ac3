// The two JSON layouts of PyTorch's export_memory_timeline. It numbers categories as we do.
#include <algorithm>
#include <utility>

#include "exporters/formats/memory_levels.h"

namespace stepscope::exporters {
namespace {

using analyzer::BytesByCategory;
using analyzer::MemorySample;
using trace::MemoryAction;
using trace::MemoryEvent;

enum class RawAction : std::uint8_t { preexisting = 1, create, new_version, destroy };

constexpr std::int64_t before_the_trace = -1;

// Readers take a negative time for "before the trace", and a tiny one for no time at all.
std::int64_t file_time_ns(const MemorySample& level, const ExportContext& context) {
  constexpr std::int64_t earliest_ns = 1'000'000;
  return std::max(context.origin_ns, earliest_ns) + level.time_ns;
}

bool was_there_before(const MemoryEvent* event) {
  return event == nullptr || event->action == MemoryAction::preexisting ||
         event->action == MemoryAction::reserve;
}

// The last level of each microsecond, after a row for what was there before, if anything was.
void visit_rows(const RankPieces& rank, const ExportContext& context, const std::string& device,
                const std::function<void(std::int64_t, const BytesByCategory&)>& visit) {
  std::optional<std::int64_t> row_us;
  BytesByCategory row{};
  bool has_begun = false;
  visit_levels(rank, device, [&](const MemorySample& level, const MemoryEvent* event) {
    const std::int64_t time_us = file_time_ns(level, context) / 1000;
    if (!has_begun && !was_there_before(event)) {
      has_begun = true;
      if (row != BytesByCategory{}) visit(time_us, row);
    } else if (has_begun && row_us && *row_us != time_us) {
      visit(*row_us, row);
    }
    row_us = time_us;
    row = level.bytes;
  });
  if (row_us) visit(*row_us, row);
}

}  // namespace

void write_memory_raw(const RankPieces& rank, const ExportContext& context, Output& out) {
  const std::string device = chosen_device(rank, context);
  BytesByCategory before{};
  bool has_begun = false;
  const char* separator = "[";
  out << "[";
  visit_levels(rank, device, [&](const MemorySample& level, const MemoryEvent* event) {
    has_begun = has_begun || !was_there_before(event);
    const auto write_changes = [&](std::int64_t sign, RawAction action) {
      for (std::size_t category = 0; category < before.size(); ++category) {
        const std::int64_t change = level.bytes[category] - before[category];
        if (change * sign <= 0) continue;
        out << std::exchange(separator, ", [")
            << (has_begun ? file_time_ns(level, context) : before_the_trace) << ", "
            << static_cast<std::int64_t>(action) << ", " << change << ", "
            << static_cast<std::int64_t>(category) << "]";
      }
    };
    const auto moved_exactly = [&] {
      BytesByCategory expected = before;
      expected[static_cast<std::size_t>(event->previous_category)] -= event->bytes;
      expected[static_cast<std::size_t>(event->category)] += event->bytes;
      return expected == level.bytes;
    };
    const bool is_move =
        event != nullptr && event->action == MemoryAction::recategorize && moved_exactly();
    const RawAction rise = has_begun ? RawAction::create : RawAction::preexisting;
    // Falls come first, or the sum would pass through a peak that never was.
    write_changes(-1, is_move ? RawAction::new_version : RawAction::destroy);
    write_changes(1, is_move ? RawAction::new_version : rise);
    before = level.bytes;
  });
  out << "]";
}

void write_memory_json(const RankPieces& rank, const ExportContext& context, Output& out) {
  const std::string device = chosen_device(rank, context);
  const char* separator = "";
  out << "[[";
  visit_rows(rank, context, device, [&](std::int64_t time_us, const BytesByCategory&) {
    out << std::exchange(separator, ", ") << time_us;
  });
  separator = "";
  out << "], [";
  visit_rows(rank, context, device, [&](std::int64_t, const BytesByCategory& row) {
    out << std::exchange(separator, ", ") << "[0";
    for (const std::int64_t bytes : row) out << ", " << bytes;
    out << "]";
  });
  out << "]]";
}

}  // namespace stepscope::exporters
