#include "exporters/formats/chrome/memory.h"

#include "exporters/formats/chrome/descriptions.h"
#include "exporters/formats/memory_levels.h"

namespace stepscope::exporters::chrome {
namespace {

using analyzer::LinkedRank;
using analyzer::MemorySample;
using trace::Category;
using trace::MemoryAction;
using trace::MemoryEvent;

Members facts_of_event(const trace::Catalog& catalog, const MemoryEvent& event) {
  const std::string& type = catalog.devices[event.device].type;
  Members facts;
  if (type != "cpu" && type != "cuda") facts.text("device", type);
  // PyTorch's layout tells an action only by the sign of its bytes.
  if (event.bytes == 0 ||
      (event.action != MemoryAction::allocate && event.action != MemoryAction::free))
    facts.text("action", name_of(event.action)).number("bytes", event.bytes);
  if (event.category != Category::unknown) facts.text("category", name_of(event.category));
  if (event.previous_category != Category::unknown)
    facts.text("previous", name_of(event.previous_category));
  if (event.owner != trace::SiteId{}) {
    facts.object("owner",
                 facts_of(catalog, catalog[event.owner]).text("name", catalog.name(event.owner)));
  }
  return facts.text("module", catalog[event.module]);
}

// The totals are those of the whole rank, since its processes become one source.
Members arguments_of(const trace::Catalog& catalog, const MemoryEvent& event,
                     const MemorySample& level) {
  const trace::Device& device = catalog.devices[event.device];
  Members arguments;
  if (device.type == "cpu" || device.type == "cuda")
    arguments.number("Device Type", device.type == "cpu" ? 0 : 1);
  return arguments.json("Device Id", std::to_string(device.index))
      .number("Addr", event.address)
      .json("Bytes", std::to_string(change_of(event)))
      .number("Total Allocated", level.total_bytes)
      .number("Total Reserved", level.reserved_bytes.value_or(trace::absent))
      .object("stepscope", facts_of_event(catalog, event));
}

void write_device(const LinkedRank& rank, const std::string& device, Tracks& tracks,
                  EventList& events) {
  const std::string prefix = device.empty() ? "memory " : device + " memory ";
  std::optional<Track> plots;
  MemorySample shown;
  visit_levels(rank, device, [&](const MemorySample& level, const MemoryEvent* event) {
    if (event == nullptr) return;
    const Track track = tracks.of(event->thread);
    events.instant({"cpu_instant_event", "[memory]", track, event->time_ns},
                   arguments_of(rank.catalog, *event, level));

    if (!plots) plots = track;
    const auto plot = [&](std::string_view series, std::int64_t bytes, std::int64_t before) {
      if (bytes == before) return;
      events.counter({"stepscope_memory", prefix + std::string{series}, *plots, event->time_ns},
                     std::to_string(bytes));
    };
    plot("allocated", level.total_bytes, shown.total_bytes);
    plot("reserved", level.reserved_bytes.value_or(0), shown.reserved_bytes.value_or(0));
    for (std::size_t at = 0; at < level.bytes.size(); ++at)
      plot(name_of(static_cast<Category>(at)), level.bytes[at], shown.bytes[at]);
    shown = level;
  });
}

}  // namespace

void write_memory(const LinkedRank& rank, Tracks& tracks, EventList& events) {
  std::set<std::string> labels;
  for (const trace::Device& device : rank.catalog.devices) labels.insert(device.label());
  for (const std::string& label : labels) write_device(rank, label, tracks, events);
}

}  // namespace stepscope::exporters::chrome
