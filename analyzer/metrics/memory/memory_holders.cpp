#include "analyzer/metrics/memory/memory_holders.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>

#include "trace/model/counted_memory.h"

namespace stepscope::analyzer {
namespace {

constexpr std::size_t most_groups = 50;
constexpr std::size_t most_blocks = 10;
constexpr std::size_t most_unfolded_modules = 30;

struct Amount {
  std::int64_t bytes = 0;
  std::int64_t blocks = 0;
};

void keep_largest(auto& rows, std::size_t count) {
  std::ranges::stable_sort(rows, std::ranges::greater{}, [](const auto& row) { return row.bytes; });
  if (rows.size() > count) rows.resize(count);
  rows.shrink_to_fit();
}

Maker current_maker(const LinkedRank& rank, const LiveBlock& block) {
  Maker maker = maker_of(rank, rank.allocations.blocks[block.index]);
  maker.category = block.category;
  return maker;
}

std::vector<Holding> gains_of(const LinkedRank& rank, const std::map<Maker, Amount>& amounts) {
  std::vector<Holding> holdings;
  for (const auto& [maker, amount] : amounts) {
    if (amount.bytes <= 0) continue;
    Holding& holding = holdings.emplace_back(describe(rank, maker));
    holding.bytes = amount.bytes;
    holding.blocks = amount.blocks;
  }
  return holdings;
}

// Leaves out those with no such name.
std::vector<Holding> group_by(std::span<const Holding> holdings, std::string Holding::* name) {
  struct Group {
    Holding sum;
    BytesByCategory bytes{};
  };
  std::map<std::string_view, Group> groups;
  for (const Holding& holding : holdings) {
    if ((holding.*name).empty()) continue;
    Group& group = groups[holding.*name];
    group.sum.bytes += holding.bytes;
    group.sum.blocks += holding.blocks;
    group.bytes[static_cast<std::size_t>(holding.category)] += holding.bytes;
  }
  std::vector<Holding> sums;
  for (auto& [text, group] : groups) {
    group.sum.*name = text;
    group.sum.category =
        static_cast<trace::Category>(std::ranges::max_element(group.bytes) - group.bytes.begin());
    sums.push_back(std::move(group.sum));
  }
  keep_largest(sums, most_groups);
  return sums;
}

// "blocks.3.Linear_12" becomes "blocks.*.Linear_*".
std::string without_numbers(std::string_view path) {
  std::string folded;
  for (const auto part : path | std::views::split('.')) {
    const std::string_view name{part.begin(), part.end()};
    const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
    const bool is_numbered = stem != name && (stem.empty() || stem.ends_with('_'));
    folded.append(is_numbered ? stem : name).append(is_numbered ? "*." : ".");
  }
  if (!folded.empty()) folded.pop_back();
  return folded;
}

// In a deep model each layer holds little, and what tells is their sum.
std::vector<Holding> group_by_module(std::vector<Holding> holdings) {
  std::vector<Holding> groups = group_by(holdings, &Holding::module);
  if (groups.size() <= most_unfolded_modules) return groups;
  for (Holding& holding : holdings) holding.module = without_numbers(holding.module);
  return group_by(holdings, &Holding::module);
}

}  // namespace

Maker maker_of(const LinkedRank& rank, const Block& block) {
  const trace::MemoryEvent& event = rank.events.memory[block.made];
  const Owner owner = rank.attribution.of(block.made_in);
  const SpanIndex op = requesting_operator(rank, block.made_in);
  const bool has_own_place = rank.catalog[event.owner].file != trace::TextId{};
  return {.op = event.owner != trace::SiteId{} || op == no_span ? event.owner
                                                                : rank.events.spans[op].site,
          .place = has_own_place ? event.owner : owner.place,
          .declared_module = event.module,
          .module = event.module == trace::TextId{} ? owner.module : no_module,
          .category = block.category};
}

Holding describe(const LinkedRank& rank, const Maker& maker) {
  return {.category = maker.category,
          .op = std::string{rank.catalog.name(maker.op)},
          .module = maker.module != no_module ? rank.attribution.modules[maker.module].path
                                              : std::string{rank.catalog[maker.declared_module]},
          .location = rank.place_name(maker.place)};
}

std::vector<LiveBlock> blocks_live_at(const LinkedRank& rank, const DeviceSet& device,
                                      const MemorySample& moment) {
  const Allocations& allocations = rank.allocations;
  std::vector<LiveBlock> live;  // By index, which is the order of their making.
  for (std::size_t at = 0; at < moment.events; ++at) {
    const BlockIndex index = allocations.block_of_event[at];
    if (index == no_block || !allocations.blocks[index].is_live_after(moment.events)) continue;
    const Block& block = allocations.blocks[index];
    const trace::MemoryEvent& event = rank.events.memory[at];
    const auto source = static_cast<std::size_t>(rank.catalog.source_of(event));
    if (!device.contains(event.device) || allocations.source_ends_ns[source] < moment.time_ns)
      continue;
    if (at == block.made) {
      live.push_back({index, event.bytes, block.is_inferred ? block.category : event.category});
    } else {
      std::ranges::lower_bound(live, index, {}, &LiveBlock::index)->category = event.category;
    }
  }
  return live;
}

Holdings holdings_at(const LinkedRank& rank, const DeviceSet& device, const MemorySample& moment) {
  if (moment.events > 0 && tells_only_totals(rank, rank.events.memory[moment.events - 1]))
    return {};
  std::vector<LiveBlock> live = blocks_live_at(rank, device, moment);
  std::map<Maker, Amount> amounts;
  std::int64_t seen_bytes = 0;
  std::int64_t counted_bytes = 0;
  const auto is_counted = [&](const LiveBlock& block) {
    return trace::is_of_counted_blocks(
        rank.events.memory[rank.allocations.blocks[block.index].made]);
  };
  for (const LiveBlock& block : live) {
    if (is_counted(block)) counted_bytes = std::max(counted_bytes, block.bytes);
    Amount& amount = amounts[current_maker(rank, block)];
    amount = {amount.bytes + block.bytes, amount.blocks + 1};
    const trace::MemoryEvent& made = rank.events.memory[rank.allocations.blocks[block.index].made];
    if (made.action == trace::MemoryAction::allocate) seen_bytes += block.bytes;
  }
  const std::vector<Holding> makers = gains_of(rank, amounts);
  Holdings holdings{.by_module = group_by_module(makers),
                    .by_line = group_by(makers, &Holding::location),
                    .unseen_bytes = std::max<std::int64_t>(moment.total_bytes - seen_bytes, 0)};
  // A block that a counted one may exceed cannot be called one of the largest.
  std::erase_if(live, [&](const LiveBlock& block) {
    return is_counted(block) || block.bytes < std::min(counted_bytes, trace::most_counted_bytes);
  });
  keep_largest(live, most_blocks);
  for (const LiveBlock& block : live) {
    Holding& holding =
        holdings.largest_blocks.emplace_back(describe(rank, current_maker(rank, block)));
    holding.bytes = block.bytes;
    holding.blocks = 1;
  }
  return holdings;
}

std::vector<Holding> gains_between(const LinkedRank& rank, const DeviceSet& device,
                                   const MemorySample& before, const MemorySample& after) {
  std::map<Maker, Amount> amounts;
  for (const auto& [moment, sign] : {std::pair{&before, -1}, std::pair{&after, 1}}) {
    for (const LiveBlock& block : blocks_live_at(rank, device, *moment)) {
      Amount& amount = amounts[current_maker(rank, block)];
      amount = {amount.bytes + sign * block.bytes, amount.blocks + sign};
    }
  }
  std::vector<Holding> gains = gains_of(rank, amounts);
  keep_largest(gains, most_groups);
  return gains;
}

}  // namespace stepscope::analyzer
