#include "analyzer/link/memory/memory_replay.h"

#include <algorithm>
#include <ranges>

namespace stepscope::analyzer {
namespace {

using trace::absent;
using trace::Category;
using trace::MemoryAction;
using trace::MemoryEvent;

using Share = MemoryReplay::Share;

void add(MemorySample& level, Category category, std::int64_t bytes) {
  level.bytes[static_cast<std::size_t>(category)] += bytes;
  level.total_bytes += bytes;
}

void apply(const MemoryEvent& event, Category category, MemorySample& level) {
  add(level, category, change_of(event));
  if (event.action == MemoryAction::recategorize) {
    add(level, event.previous_category, -event.bytes);
    add(level, event.category, event.bytes);
  }
  // The allocator's own total also counts what the trace did not see.
  if (event.total_bytes != absent)
    add(level, Category::unknown, event.total_bytes - level.total_bytes);
  if (event.reserved_bytes != absent) level.reserved_bytes = event.reserved_bytes;
}

// Where events were lost, inferred categories can claim more than there is. The total is right.
void cover_deficits(BytesByCategory& bytes) {
  for (std::int64_t& owing : bytes) {
    for (auto other = bytes.rbegin(); owing < 0 && other != bytes.rend(); ++other) {
      const std::int64_t moved = std::clamp<std::int64_t>(*other, 0, -owing);
      *other -= moved;
      owing += moved;
    }
  }
}

// What the first total implies or, with no totals, the least that later frees need.
std::int64_t bytes_at_start(std::span<const MemoryEvent> events, trace::DeviceId device) {
  std::int64_t change = 0;
  std::int64_t needed = 0;
  for (const MemoryEvent& event : events) {
    if (event.device != device) continue;
    change += change_of(event);
    if (event.total_bytes != absent) return std::max<std::int64_t>(event.total_bytes - change, 0);
    needed = std::max(needed, -change);
  }
  return needed;
}

Share open_share(const LinkedRank& rank, const MemoryEvent& first) {
  const trace::SourceId source = rank.catalog.source_of(first);
  Share share{.ends_ns = rank.allocations.source_ends_ns[static_cast<std::size_t>(source)],
              .is_categorized = rank.catalog.sources[source].categories != trace::Provenance::none};
  std::int64_t unknown_bytes = bytes_at_start(rank.events.memory, first.device);
  for (const Block& block : rank.allocations.blocks) {
    if (block.made != no_memory_event || !block.is_inferred) continue;
    const MemoryEvent& free = rank.events.memory[block.freed];
    const std::int64_t bytes =
        free.device == first.device ? std::min(free.bytes, unknown_bytes) : 0;
    add(share.level, block.category, bytes);
    unknown_bytes -= bytes;
  }
  add(share.level, Category::unknown, unknown_bytes);
  if (first.reserved_bytes != absent) share.level.reserved_bytes = first.reserved_bytes;
  return share;
}

MemorySample sum_at(std::int64_t time_ns, std::size_t events,
                    const std::map<trace::DeviceId, Share>& shares) {
  MemorySample sum{.time_ns = time_ns, .events = events};
  for (const Share& share : shares | std::views::values) {
    if (share.ends_ns < time_ns) continue;
    for (std::size_t category = 0; category < sum.bytes.size(); ++category) {
      add(sum, static_cast<Category>(category), share.level.bytes[category]);
    }
    if (const auto reserved = share.level.reserved_bytes) {
      sum.reserved_bytes = sum.reserved_bytes.value_or(0) + *reserved;
    }
  }
  return sum;
}

Category category_of(const LinkedRank& rank, std::size_t event) {
  const BlockIndex block = rank.allocations.block_of_event[event];
  return block != no_block && rank.allocations.blocks[block].is_inferred
             ? rank.allocations.blocks[block].category
             : rank.events.memory[event].category;
}

}  // namespace

DeviceSet::DeviceSet(const LinkedRank& rank, const std::string& label) {
  for (const trace::Device& device : rank.catalog.devices) {
    members_.push_back(rank.catalog.sources[device.source].rank == rank.events.rank &&
                       device.label() == label);
  }
}

void replay_memory(const LinkedRank& rank, const DeviceSet& device,
                   const std::function<void(const MemorySample&)>& visit) {
  MemoryReplay{}.go_on(rank, device, visit);
}

void MemoryReplay::go_on(const LinkedRank& piece, const DeviceSet& device,
                         const std::function<void(const MemorySample&)>& visit) {
  for (std::size_t at = 0; at < piece.events.memory.size(); ++at) {
    const MemoryEvent& event = piece.events.memory[at];
    if (!device.contains(event.device)) continue;
    const auto [entry, is_new] = shares_.try_emplace(event.device);
    Share& share = entry->second;
    if (is_new) {
      share = open_share(piece, event);
      if (share.level.total_bytes > 0) visit(sum_at(event.time_ns, at, shares_));
    }
    apply(event, category_of(piece, at), share.level);
    if (!share.is_categorized) cover_deficits(share.level.bytes);
    visit(sum_at(event.time_ns, at + 1, shares_));
  }
}

}  // namespace stepscope::analyzer
