#include "collector/recorder/decode/memory_ledger.h"

#include <algorithm>
#include <utility>

#include "trace/model/counted_memory.h"
#include "trace/model/dialect.h"

namespace stepscope::recorder {
namespace {

using spool::MemoryChange;
using trace::MemoryAction;

// More than any device has, and so little that no total can be made to overflow.
constexpr std::int64_t most_bytes = std::int64_t{1} << 56;
// For a process that goes long without a step.
constexpr std::size_t most_held = 1 << 19;
constexpr std::int64_t longest_delay_ns = 30'000'000'000;
// The least between two checkpoints.
constexpr std::size_t checkpoint_events = 4096;

trace::Category category_of(std::uint8_t category) {
  static_assert(static_cast<int>(trace::Category::unknown) == STEPSCOPE_CATEGORY_UNKNOWN);
  return static_cast<trace::Category>(std::min<std::uint8_t>(category, STEPSCOPE_CATEGORY_UNKNOWN));
}

// True of every early step, and of ever fewer later: about 22 each time that the run doubles. They
// are scattered, so that no rhythm of the job's can look like growth.
bool gets_exact_level(std::int64_t step) {
  const auto number = static_cast<std::uint64_t>(step);
  std::uint64_t hash = number * 0x9e37'79b9'7f4a'7c15;
  hash = (hash ^ hash >> 32) * 0x9e37'79b9'7f4a'7c15;
  return (hash >> 32) % (number / 32 + 1) == 0;
}

}  // namespace

bool MemoryLedger::apply(const spool::MemoryRecord& record, Moment moment) {
  if (record.change > MemoryChange::listed || record.device < STEPSCOPE_DEVICE_CPU ||
      record.bytes > most_bytes) {
    return false;
  }
  // Listing changes nothing, and the step that has begun meanwhile did not make those blocks.
  if (record.change >= MemoryChange::uncounted) moment.time_ns = now_.time_ns;
  // Readers sort by time, which must not undo the true order.
  now_ = {.time_ns = std::max(moment.time_ns, now_.time_ns), .thread = moment.thread};
  if (record.change == MemoryChange::census_begin || record.change == MemoryChange::recount_begin) {
    ++census_;
    frees_were_lost_ = record.change == MemoryChange::recount_begin;
    for (auto& [index, device] : devices_) device.counted.clear();
    return true;
  }

  Device& device = device_of(record.device);
  const Block block{.bytes = std::max<std::int64_t>(record.bytes, 0),
                    .category = category_of(record.category),
                    .owner = sites_->id(record.owner),
                    .module = sites_->name(record.module),
                    .census = census_};
  // A block from before the recording, which no census has listed, is not known.
  const auto known = device.blocks.find(record.address);
  const bool is_known = known != device.blocks.end();
  switch (record.change) {
    case MemoryChange::allocate:
      if (is_known) remove(device, known);
      add(device, {record.address, block}, MemoryAction::allocate);
      break;
    case MemoryChange::listed:
      if (is_known) remove(device, known);
      add(device, {record.address, block}, MemoryAction::preexisting);
      break;
    case MemoryChange::counted: {
      const auto held = counts_.extract(record.order);
      return held && count(device, record.address, held.mapped());
    }
    case MemoryChange::uncounted: return count(device, record.address, {});
    case MemoryChange::recategorize:
      if (is_known) recategorize(device, *known, block.category);
      break;
    case MemoryChange::correct_category:
      if (is_known) correct(device, *known, block.category);
      break;
    case MemoryChange::free:
      if (is_known) remove(device, known);
      break;
    case MemoryChange::live_block: device.counted.emplace_back(record.address, block); break;
    case MemoryChange::census_done:
      reserve(device, record.bytes);
      settle_census(device);
      break;
    case MemoryChange::out_of_memory: {
      trace::MemoryEvent failure = event(device, MemoryAction::out_of_memory, {0, block});
      failure.address = trace::absent;
      write(failure);
      break;
    }
    default: reserve(device, record.bytes);
  }
  return true;
}

std::int64_t MemoryLedger::fullest_device_bytes() const {
  std::int64_t bytes = trace::absent;
  for (const auto& [index, device] : devices_) bytes = std::max(bytes, device.total_bytes);
  return bytes;
}

MemoryLedger::Device& MemoryLedger::device_of(stepscope_device index) {
  const auto [entry, is_new] = devices_.try_emplace(index);
  if (is_new) {
    trace::Catalog& catalog = sink_->catalog();
    trace::Source& source = catalog.sources[source_];
    source.categories = trace::recorded_provenance(source.framework);
    entry->second.id = index == STEPSCOPE_DEVICE_CPU ? catalog.device(source_, "cpu", trace::absent)
                                                     : catalog.device(source_, "cuda", index);
  }
  return entry->second;
}

void MemoryLedger::add(Device& device, const Blocks::value_type& block, MemoryAction action) {
  if (device.total_bytes > most_bytes) return;
  const auto [added, is_new] = device.blocks.insert(block);
  if (!is_new) return;
  added->second.first_event = written_events_ + held_.size();
  device.total_bytes += block.second.bytes;
  write(event(device, action, block));
}

MemoryLedger::Blocks::iterator MemoryLedger::remove(Device& device, Blocks::iterator block) {
  device.total_bytes -= block->second.bytes;
  write(event(device, MemoryAction::free, *block));
  return device.blocks.erase(block);
}

void MemoryLedger::recategorize(Device& device, Blocks::value_type& block,
                                trace::Category category) {
  const trace::Category previous = std::exchange(block.second.category, category);
  if (previous == category) return;
  trace::MemoryEvent change = event(device, MemoryAction::recategorize, block);
  change.previous_category = previous;
  block.second.first_event = written_events_ + held_.size();
  write(change);
}

// Once the block's event is written, all that is left is to change its category from now on.
void MemoryLedger::correct(Device& device, Blocks::value_type& block, trace::Category category) {
  if (block.second.first_event < written_events_) {
    recategorize(device, block, category);
  } else {
    held_[block.second.first_event - written_events_].category = block.second.category = category;
  }
}

// Removes before it adds, so that there is no false peak.
bool MemoryLedger::count(Device& device, std::uint64_t tally, const spool::Counts& counts) {
  static_assert(spool::most_tallies * std::tuple_size_v<spool::Counts> <= trace::counted_addresses);
  static_assert(spool::most_counted_bytes == trace::most_counted_bytes);
  if (tally >= spool::most_tallies || std::ranges::max(counts) > most_bytes) return false;
  has_tallies_ = true;
  const std::uint64_t first_address = trace::first_counted_address + tally * counts.size();
  for (std::size_t category = 0; category < counts.size(); ++category) {
    const auto known = device.blocks.find(first_address + category);
    if (known != device.blocks.end() && known->second.bytes != counts[category])
      remove(device, known);
  }
  for (std::size_t category = 0; category < counts.size(); ++category) {
    const Block block{.bytes = counts[category],
                      .category = static_cast<trace::Category>(category),
                      .census = census_};
    if (block.bytes > 0) add(device, {first_address + category, block}, MemoryAction::preexisting);
  }
  return true;
}

void MemoryLedger::write(const trace::MemoryEvent& event) {
  held_.push_back(event);
  if (!holds_events_ || held_.size() == most_held) write_held();
}

void MemoryLedger::write_held() {
  for (const trace::MemoryEvent& event : held_) {
    if (has_detail_) {
      gap_.know_peak(event.device, event.total_bytes);
      sink_->add(event);
      ++events_since_checkpoint_;
    } else {
      gap_.add(event);
    }
  }
  written_events_ += held_.size();
  held_.clear();
}

void MemoryLedger::write_overdue(std::int64_t time_ns) {
  if (!held_.empty() && time_ns - held_.front().time_ns > longest_delay_ns) write_held();
  if (has_detail_ || time_ns - gap_start_ns_ <= longest_delay_ns) return;
  write_held();
  close_gap(now_.time_ns);
  gap_start_ns_ = time_ns;
}

void MemoryLedger::close_gap(std::int64_t time_ns) {
  now_.time_ns = std::max(now_.time_ns, time_ns);
  gap_.close(now_.time_ns);
}

void MemoryLedger::switch_detail(bool is_on, std::int64_t time_ns) {
  if (is_on == has_detail_) return;
  write_held();
  // The step that begins at this moment did not make those blocks.
  if (is_on) close_gap(time_ns - 1);
  has_detail_ = is_on;
  gap_start_ns_ = time_ns;
}

// A step's peak goes with its batch. What is live at its end tells a leak far better.
void MemoryLedger::mark_level(std::int64_t time_ns) {
  close_gap(time_ns);
  gap_start_ns_ = time_ns;
  for (const auto& [index, device] : devices_) {
    trace::MemoryEvent mark = event(device, MemoryAction::reserve);
    mark.total_bytes = device.total_bytes;
    sink_->add(mark);
  }
}

void MemoryLedger::end_step(std::int64_t number, std::int64_t time_ns) {
  write_held();
  if (!has_detail_ && has_tallies_ && gets_exact_level(number)) mark_level(time_ns - 1);
  std::size_t blocks = 0;
  for (const auto& [index, device] : devices_) blocks += device.blocks.size();
  if (!has_detail_ || events_since_checkpoint_ < std::max(checkpoint_events, 16 * blocks)) return;
  events_since_checkpoint_ = 0;
  std::vector<trace::MemoryEvent> live;
  for (const auto& [index, device] : devices_) {
    live.push_back(event(device, MemoryAction::reserve));
    for (const auto& block : device.blocks)
      live.push_back(event(device, MemoryAction::preexisting, block));
  }
  sink_->add_checkpoint(live);
  ++now_.time_ns;
}

void MemoryLedger::finish() {
  write_held();
  close_gap(now_.time_ns);
}

void MemoryLedger::keep_names(trace::CatalogRenewal& renewal) {
  const auto keep_owners = [&](auto& blocks) {
    for (auto& [address, block] : blocks) {
      renewal.keep(block.owner);
      renewal.keep(block.module);
    }
  };
  for (auto& [index, device] : devices_) {
    keep_owners(device.blocks);
    keep_owners(device.counted);
  }
  for (trace::MemoryEvent& event : held_) renewal.keep_names_of(event);
  gap_.for_each_event([&](trace::MemoryEvent& event) { renewal.keep_names_of(event); });
}

void MemoryLedger::reserve(Device& device, std::int64_t bytes) {
  if (bytes < 0 || bytes == device.reserved_bytes) return;
  device.reserved_bytes = bytes;
  write(event(device, MemoryAction::reserve));
}

// Removes what is gone before it adds what is new, so that the repair makes no false peak.
void MemoryLedger::settle_census(Device& device) {
  for (const auto& [address, counted] : device.counted) {
    const auto known = device.blocks.find(address);
    if (known == device.blocks.end()) continue;
    if (known->second.bytes != counted.bytes) {
      remove(device, known);
      continue;
    }
    known->second.census = census_;
    recategorize(device, *known, counted.category);
  }
  if (frees_were_lost_) {
    for (auto block = device.blocks.begin(); block != device.blocks.end();) {
      block = block->second.census == census_ ? std::next(block) : remove(device, block);
    }
  }
  for (const auto& block : device.counted) add(device, block, MemoryAction::preexisting);
  device.counted.clear();
}

trace::MemoryEvent MemoryLedger::event(const Device& device, MemoryAction action) const {
  return {.time_ns = now_.time_ns,
          .reserved_bytes = device.reserved_bytes,
          .thread = now_.thread,
          .device = device.id,
          .action = action};
}

trace::MemoryEvent MemoryLedger::event(const Device& device, MemoryAction action,
                                       const Blocks::value_type& block) const {
  trace::MemoryEvent result = event(device, action);
  result.address = static_cast<std::int64_t>(block.first);
  result.bytes = block.second.bytes;
  result.total_bytes = device.total_bytes;
  result.owner = block.second.owner;
  result.module = block.second.module;
  result.category = block.second.category;
  return result;
}

}  // namespace stepscope::recorder
