#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "collector/probe/spool/records.h"
#include "collector/probe/spool/shared_tally.h"
#include "collector/recorder/decode/site_map.h"
#include "trace/model/memory_gap.h"
#include "trace/model/sink.h"

namespace stepscope::recorder {

// The live blocks of one process. The probe says only what changed; the ledger makes of that events
// that stand alone, each with its block's size, category and owner, and the device's totals.
class MemoryLedger {
 public:
  struct Moment {
    std::int64_t time_ns = 0;
    trace::ThreadId thread{};
  };

  MemoryLedger(trace::Sink& sink, trace::SourceId source, const SiteMap& sites)
      : sink_{&sink}, source_{source}, sites_{&sites} {}

  // Takes records in the order in which they happened. Returns false for a damaged one.
  bool apply(const spool::MemoryRecord& record, Moment moment);
  // Keeps the tail of a `counted` record until that is applied, which finds it by its order.
  void hold_counts(std::uint64_t order, const spool::Counts& counts) { counts_[order] = counts; }

  // From now on events are held, so that a block's category can still be corrected from its start.
  void wait_for_corrections() { holds_events_ = true; }
  void write_held();
  // Writes what has been held for long, so that the trace of a job that hangs is not far behind.
  void write_overdue(std::int64_t time_ns);

  // While detail is off, only what the events come to is written.
  void switch_detail(bool is_on, std::int64_t time_ns);
  // Now and then, this also lists the live blocks, for readers that start in the middle.
  void end_step(std::int64_t number, std::int64_t time_ns);
  void finish();
  void keep_names(trace::CatalogRenewal& renewal);

  // The live bytes of the fullest device, or `absent` before any memory was reported.
  std::int64_t fullest_device_bytes() const;

 private:
  struct Block {
    std::int64_t bytes = 0;
    trace::Category category = trace::Category::unknown;
    trace::SiteId owner{};
    trace::TextId module{};
    std::uint64_t census = 0;       // The latest that had begun when the block was last seen.
    std::uint64_t first_event = 0;  // The number of the one that gave it its category.
  };

  using Blocks = std::unordered_map<std::uint64_t, Block>;

  struct Device {
    trace::DeviceId id{};
    Blocks blocks;
    std::vector<Blocks::value_type> counted;  // By the census under way.
    std::int64_t total_bytes = 0;
    std::int64_t reserved_bytes = trace::absent;
  };

  Device& device_of(stepscope_device index);
  void add(Device& device, const Blocks::value_type& block, trace::MemoryAction action);
  Blocks::iterator remove(Device& device, Blocks::iterator block);
  void recategorize(Device& device, Blocks::value_type& block, trace::Category category);
  void correct(Device& device, Blocks::value_type& block, trace::Category category);
  bool count(Device& device, std::uint64_t tally, const spool::Counts& counts);
  void mark_level(std::int64_t time_ns);
  void write(const trace::MemoryEvent& event);
  void close_gap(std::int64_t time_ns);
  void reserve(Device& device, std::int64_t bytes);
  void settle_census(Device& device);
  trace::MemoryEvent event(const Device& device, trace::MemoryAction action) const;
  trace::MemoryEvent event(const Device& device, trace::MemoryAction action,
                           const Blocks::value_type& block) const;

  trace::Sink* sink_;
  trace::SourceId source_;
  const SiteMap* sites_;
  std::map<stepscope_device, Device> devices_;
  std::unordered_map<std::uint64_t, spool::Counts> counts_;
  bool has_tallies_ = false;
  Moment now_;
  std::uint64_t census_ = 0;
  bool frees_were_lost_ = false;
  bool holds_events_ = false;
  std::vector<trace::MemoryEvent> held_;
  std::uint64_t written_events_ = 0;
  bool has_detail_ = true;
  trace::MemoryGap gap_{[sink = sink_](const trace::MemoryEvent& event) { sink->add(event); }};
  std::int64_t gap_start_ns_ = 0;
  std::size_t events_since_checkpoint_ = 0;
};

}  // namespace stepscope::recorder
