#include "viewer/model/timeline/memory_curve.h"

#include <algorithm>
#include <set>

#include "analyzer/link/memory/memory_replay.h"

namespace stepscope::viewer {

void MemoryCurve::append(const analyzer::MemorySample& level) {
  if (total_.size() % levels_per_checkpoint == 0) last_ = {};
  for (std::size_t category = 0; category < last_.size(); ++category) {
    if (level.bytes[category] == last_[category]) continue;
    changed_categories_.push_back(static_cast<std::uint8_t>(category));
    changed_bytes_.push_back(level.bytes[category]);
  }
  last_ = level.bytes;
  changes_end_.push_back(static_cast<std::uint32_t>(changed_bytes_.size()));
  events_.push_back(static_cast<std::uint32_t>(level.events));
  total_.append(level.time_ns, static_cast<double>(level.total_bytes));

  if (!level.reserved_bytes) return;
  const auto reserved_bytes = static_cast<double>(*level.reserved_bytes);
  if (reserved_.size() == 0 || reserved_.value(reserved_.size() - 1) != reserved_bytes)
    reserved_.append(level.time_ns, reserved_bytes);
}

analyzer::BytesByCategory MemoryCurve::bytes_of(std::size_t level) const {
  const std::size_t checkpoint = level - (level % levels_per_checkpoint);
  analyzer::BytesByCategory bytes{};
  for (std::size_t at = checkpoint == 0 ? 0 : changes_end_[checkpoint - 1];
       at < changes_end_[level]; ++at) {
    bytes[changed_categories_[at]] = changed_bytes_[at];
  }
  return bytes;
}

analyzer::MemorySample MemoryCurve::level(std::size_t index) const {
  analyzer::MemorySample sample{.time_ns = total_.time_ns(index),
                                .events = events_[index],
                                .bytes = bytes_of(index),
                                .total_bytes = static_cast<std::int64_t>(total_.value(index))};
  if (const auto at = reserved_.sample_at(sample.time_ns))
    sample.reserved_bytes = static_cast<std::int64_t>(reserved_.value(*at));
  return sample;
}

std::vector<MemoryCurve> memory_curves(const analyzer::LinkedRank& rank) {
  std::set<trace::DeviceId> devices;
  for (const trace::MemoryEvent& event : rank.events.memory) devices.insert(event.device);
  std::set<std::string> labels;
  for (const trace::DeviceId id : devices) labels.insert(rank.catalog.devices[id].label());

  std::vector<MemoryCurve> curves;
  for (const std::string& label : labels) {
    MemoryCurve& curve = curves.emplace_back();
    curve.device = label;
    analyzer::replay_memory(rank, {rank, label},
                            [&](const analyzer::MemorySample& level) { curve.append(level); });
  }
  // An accelerator's memory is the scarce one.
  std::ranges::stable_partition(curves,
                                [](const MemoryCurve& curve) { return curve.device != "cpu"; });
  return curves;
}

}  // namespace stepscope::viewer
