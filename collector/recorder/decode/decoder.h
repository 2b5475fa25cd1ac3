#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "collector/probe/spool/records.h"
#include "collector/recorder/decode/activity.h"
#include "collector/recorder/decode/collective_ledger.h"
#include "collector/recorder/decode/gpu_decoder.h"
#include "collector/recorder/decode/memory_ledger.h"
#include "collector/recorder/decode/operator_details.h"
#include "collector/recorder/decode/site_map.h"
#include "collector/recorder/spool/bytes.h"
#include "collector/recorder/spool/tick_clock.h"
#include "collector/recorder/steps/job_settings.h"
#include "collector/recorder/steps/step_builder.h"
#include "trace/model/sink.h"

namespace stepscope::recorder {

// The operators and ranges that threads were in at one moment, each thread's outermost first.
struct OpenOperations {
  struct Entry {
    std::uint32_t thread;
    stepscope_site site;
    std::uint64_t start_ticks;
  };

  std::uint64_t ticks = 0;
  std::vector<Entry> spans;
};

// Turns the records of one process into events. A record that makes no sense is skipped and counted
// in the source's health.
class Decoder {
 public:
  Decoder(trace::Sink& sink, trace::SourceId source, const TickClock& clock,
          const JobSettings& settings);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  // `thread` is whose the first records are, and becomes whose the last were.
  void decode(Bytes records, std::optional<trace::ThreadId>& thread);

  // Memory events and step reports wait here until their order across threads is certain. That is
  // so for those numbered below `order`, if it was read before the spool was.
  void apply_ordered_before(std::uint64_t order);

  // Writes the GPU records that can be tied to their operator by now. `open` was read before the
  // spool was.
  void write_gpu_records(const OpenOperations& open);

  // A span that has not ended, up to now. Nothing unless it is one of this recording.
  std::optional<trace::Span> open_span(std::uint32_t thread, stepscope_site site,
                                       stepscope_site module, std::uint64_t start_ticks);
  void write_open_span(trace::Span span);
  // With the tallies as the process has left them.
  void finish(std::span<const spool::SharedTally> tallies = {});
  // Call it after asking for the open spans, whose sites then stay.
  void forget_old_sites() { sites_.forget_old_sites(); }
  // Keeps the ids that it still needs of the catalog, and drops the rest.
  void keep_names(trace::CatalogRenewal& renewal);

  // By its id in the system. One that has written nothing yet is added, and keeps its ThreadId.
  trace::ThreadId find_thread(std::int64_t tid) {
    return gpu_.thread_of(static_cast<std::uint32_t>(tid));
  }
  // Does the same for the threads that the source has already.
  void adopt_threads();

  trace::CollectiveLog collective_log() const { return collectives_.log(sink_->catalog(), sites_); }

  void save(ResumePoint& point) const;
  // Goes on where another decoder stopped. That one knew the live blocks, so memory ends there.
  void resume(const ResumePoint& point);
  // For records that the other decoder has read.
  void review(Bytes records, std::optional<trace::ThreadId>& thread);
  // For a spool that is read late: open spans then last until its last event.
  void end_at_last_event() { ends_at_last_event_ = true; }
  // How long the process is known to have run.
  std::int64_t end_ns() const { return ends_at_last_event_ ? last_event_ns_ : clock_->now_ns(); }
  const Activity& activity() const { return activity_; }
  void see_drops(bool has_dropped) { activity_.see_drops(has_dropped); }

 private:
  using Thread = std::optional<trace::ThreadId>;

  struct Ordered {
    std::uint64_t order;
    MemoryLedger::Moment moment;
    std::variant<spool::MemoryRecord, spool::StepRecord, spool::DetailRecord> record;
  };

  // Each returns false for a damaged record.
  bool dispatch(spool::RecordType type, Bytes record, Thread& thread);
  template <class Record>
  bool take_and_add(Bytes bytes, Thread& thread);
  bool add(const spool::SiteRecord& record, Bytes tail, Thread& thread);
  bool add(const spool::NoteRecord& record, Bytes tail, Thread& thread);
  bool add(const spool::ThreadRecord& record, Bytes tail, Thread& thread);
  bool add(const spool::SpanRecord& record, Bytes tail, Thread& thread);
  bool add(const spool::CounterRecord& record, Bytes tail, Thread& thread);
  bool add(const spool::MemoryRecord& record, Bytes tail, Thread& thread);
  bool add(const spool::StepRecord& record, Bytes tail, Thread& thread);
  bool add(const spool::DetailRecord& record, Bytes tail, Thread& thread);
  bool add(const spool::CompileRecord& record, Bytes tail, Thread& thread);
  bool add(const spool::GpuRecord& record, Bytes tail, Thread& thread);
  bool add(const spool::CollectiveRecord& record, Bytes tail, Thread& thread);
  template <class Record>
  bool hold(const Record& record, trace::ThreadId thread);

  trace::ThreadId thread_id(std::uint32_t thread);
  trace::ThreadId threadless_track(const trace::Span& span);
  bool is_in_window(const trace::Span& span) const;
  void apply(const Ordered& event);
  void apply_last_counts(std::span<const spool::SharedTally> tallies);
  void adopt_framework(std::string_view name);
  void count_damage();

  trace::Sink* sink_;
  trace::SourceId source_;
  const TickClock* clock_;
  JobSettings settings_;
  std::string framework_;
  std::unique_ptr<trace::Dialect> dialect_;  // Null unless the process names a framework with one.
  std::shared_ptr<DetailWindows> windows_ = std::make_shared<DetailWindows>();
  SiteMap sites_;
  OperatorDetails operators_;
  MemoryLedger memory_;
  StepBuilder steps_;
  GpuDecoder gpu_;
  CollectiveLedger collectives_;
  std::vector<std::int64_t> transfer_ends_ns_;  // Of the latest on each of their tracks.
  Activity activity_;
  std::unordered_map<std::uint32_t, trace::ThreadId> threads_;
  std::vector<Ordered> ordered_;
  std::size_t held_over_ = 0;
  std::uint64_t settled_order_ = 0;
  std::int64_t last_event_ns_ = 0;
  bool is_loader_worker_ = false;
  bool is_resumed_ = false;
  bool ends_at_last_event_ = false;
};

}  // namespace stepscope::recorder
