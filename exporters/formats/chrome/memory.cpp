#include "exporters/formats/chrome/memory.h"

#include <cstdlib>

#include "exporters/formats/chrome/descriptions.h"

namespace stepscope::exporters::chrome {
namespace {

using analyzer::MemorySample;
using trace::Category;
using trace::MemoryAction;
using trace::MemoryEvent;

// A plot is fewer pixels high than this, so a smaller part of the peak would not show in it.
constexpr std::int64_t plotted_levels = 100;

}  // namespace

MemoryWriter::MemoryWriter(const RankPieces& rank, Tracks& tracks, EventList& events)
    : catalog_{rank.summary().catalog}, tracks_{tracks}, events_{events}, levels_{rank.window()} {}

void MemoryWriter::write(const Piece& piece) {
  levels_.go_on(piece, [this](const std::string& device, const MemorySample& level,
                              const MemoryEvent* event) {
    if (event == nullptr) return;
    const Track track = tracks_.of(event->thread);
    events_.instant({"cpu_instant_event", "[memory]", track, event->time_ns},
                    arguments_of(*event, level));
    plot(device, level, track);
  });
}

const std::string& MemoryWriter::origin_of(const MemoryEvent& event) {
  const auto [entry, is_new] = origins_.try_emplace({event.owner, event.module});
  if (!is_new) return entry->second;
  Members facts;
  if (event.owner != trace::SiteId{}) {
    facts.object(
        "owner",
        facts_of(catalog_, catalog_[event.owner]).text("name", catalog_.name(event.owner)));
  }
  return entry->second = facts.text("module", catalog_[event.module]).str();
}

// The totals are those of the whole rank, since its processes become one source.
Members MemoryWriter::arguments_of(const MemoryEvent& event, const MemorySample& level) {
  const trace::Device& device = catalog_.devices[event.device];
  Members arguments;
  Members facts;
  if (device.type == "cpu" || device.type == "cuda") {
    arguments.number("Device Type", device.type == "cpu" ? 0 : 1);
  } else {
    facts.text("device", device.type);
  }
  // PyTorch's layout tells an action only by the sign of its bytes.
  if (event.bytes == 0 ||
      (event.action != MemoryAction::allocate && event.action != MemoryAction::free))
    facts.text("action", name_of(event.action)).number("bytes", event.bytes);
  if (event.category != Category::unknown) facts.text("category", name_of(event.category));
  if (event.previous_category != Category::unknown)
    facts.text("previous", name_of(event.previous_category));
  arguments.any_number("Device Id", device.index)
      .number("Addr", event.address)
      .any_number("Bytes", change_of(event))
      .number("Total Allocated", level.total_bytes)
      .number("Total Reserved", level.reserved_bytes.value_or(trace::absent))
      .object("stepscope", facts.append(origin_of(event)));
  return arguments;
}

// Each event has its exact totals. The plots are for the eye, and exact at each new peak.
void MemoryWriter::plot(const std::string& device, const MemorySample& level, Track track) {
  Plots& plots = plots_.try_emplace(device, Plots{track}).first->second;
  const bool is_peak = level.total_bytes > plots.peak_bytes;
  if (is_peak) plots.peak_bytes = level.total_bytes;
  const std::int64_t unseen_bytes = is_peak ? 0 : plots.peak_bytes / plotted_levels;
  const auto move = [&](std::string_view series, std::int64_t bytes, std::int64_t& shown) {
    if (std::abs(bytes - shown) <= unseen_bytes) return;
    shown = bytes;
    const std::string name = (device + (device.empty() ? "memory " : " memory ")).append(series);
    events_.counter({"stepscope_memory", name, plots.track, level.time_ns}, std::to_string(bytes));
  };
  move("allocated", level.total_bytes, plots.shown.total_bytes);
  std::int64_t reserved_bytes = plots.shown.reserved_bytes.value_or(0);
  move("reserved", level.reserved_bytes.value_or(0), reserved_bytes);
  plots.shown.reserved_bytes = reserved_bytes;
  for (std::size_t at = 0; at < level.bytes.size(); ++at)
    move(name_of(static_cast<Category>(at)), level.bytes[at], plots.shown.bytes[at]);
}

}  // namespace stepscope::exporters::chrome
