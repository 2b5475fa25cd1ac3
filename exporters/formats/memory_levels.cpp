#include "exporters/formats/memory_levels.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"

namespace stepscope::exporters {
namespace {

using analyzer::MemorySample;
using trace::MemoryEvent;

void visit_all_devices(const RankPieces& rank, const MemoryLevels::Visit& visit) {
  MemoryLevels levels{rank.window()};
  rank.for_each(RankPieces::With::memory_events,
                [&](const Piece& piece) { levels.go_on(piece, visit); });
}

}  // namespace

void MemoryLevels::go_on(const Piece& piece, const Visit& visit) {
  const std::vector<MemoryEvent>& events = piece.rank.events.memory;
  std::set<trace::DeviceId> ids;
  for (const MemoryEvent& event : events) ids.insert(event.device);
  for (const trace::DeviceId id : ids) devices_.try_emplace(piece.rank.catalog.devices[id].label());

  for (auto& entry : devices_) {
    const std::string& label = entry.first;
    auto& device = entry.second;
    const analyzer::DeviceSet members{piece.rank, label};
    std::size_t next = 0;
    device.replay.go_on(piece.rank, members, [&](const MemorySample& level) {
      while (!members.contains(events[next].device)) ++next;
      const MemoryEvent* event = level.events > next ? &events[next++] : nullptr;
      if (level.time_ns < window_.start_ns) {
        if (event != nullptr) device.before = {level, *event};
      } else if (level.time_ns < window_.end_ns) {
        open_window(label, device, visit);
        visit(label, level, event);
      }
    });
    if (piece.is_first) open_window(label, device, visit);
  }
}

void MemoryLevels::open_window(const std::string& label, Device& device, const Visit& visit) const {
  if (!device.before) return;
  const auto [whole, last_event] = *device.before;
  device.before.reset();
  MemorySample level{.time_ns = window_.start_ns, .reserved_bytes = whole.reserved_bytes};
  for (std::size_t category = 0; category < level.bytes.size(); ++category) {
    if (whole.bytes[category] <= 0) continue;
    level.bytes[category] = whole.bytes[category];
    level.total_bytes += whole.bytes[category];
    const MemoryEvent event{.time_ns = level.time_ns,
                            .bytes = whole.bytes[category],
                            .thread = last_event.thread,
                            .device = last_event.device,
                            .action = trace::MemoryAction::preexisting,
                            .category = static_cast<trace::Category>(category)};
    visit(label, level, &event);
  }
}

std::string chosen_device(const RankPieces& rank, const ExportContext& context) {
  std::map<std::string, std::int64_t> peaks;
  visit_all_devices(rank, [&](const std::string& device, const MemorySample& level, auto) {
    std::int64_t& peak = peaks[device];
    peak = std::max(peak, level.total_bytes);
  });
  std::vector<std::pair<std::string, std::int64_t>> by_peak{peaks.begin(), peaks.end()};
  std::ranges::stable_sort(by_peak, std::greater{}, [](const auto& each) { return each.second; });

  const trace::RankEvents& events = rank.summary().events;
  const std::string subject = "rank " + std::to_string(events.rank) + " has no memory events" +
                              (rank.is_excerpt() ? " in those steps" : "");
  std::string others;
  for (const auto& [device, peak] : by_peak) {
    if (context.device.value_or(device) == device) return device;
    others += (others.empty() ? "" : ", ") + (device.empty() ? "one with no name" : device);
  }
  if (others.empty()) {
    const trace::SourceFacts& facts = events.facts;
    const bool was_off = facts.framework == trace::Framework::pytorch &&
                         facts.tool == trace::Tool::profiler && !facts.requested.memory;
    throw Error{context.title,
                subject + (was_off ? "; torch.profiler needs profile_memory=True" : "")};
  }
  throw Error{context.title,
              subject + " of " + context.device.value_or("") + "; its devices: " + others};
}

void visit_levels(const RankPieces& rank, const std::string& device, const VisitLevel& visit) {
  visit_all_devices(
      rank, [&](const std::string& label, const MemorySample& level, const MemoryEvent* event) {
        if (label == device) visit(level, event);
      });
}

}  // namespace stepscope::exporters
