#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collector/probe/spool/gpu_records.h"
#include "collector/recorder/decode/call_table.h"
#include "collector/recorder/decode/event_records.h"
#include "collector/recorder/decode/gpu_details.h"
#include "collector/recorder/decode/span_history.h"
#include "collector/recorder/spool/tick_clock.h"
#include "collector/recorder/steps/detail_windows.h"
#include "trace/model/sink.h"

namespace stepscope::recorder {

// Turns the GPU records of one process into events. They come late and in any order, so work waits
// here for its call, which names its operator, and a sync for the event that it waited for.
class GpuDecoder {
 public:
  GpuDecoder(trace::Sink& sink, trace::SourceId source, const TickClock& clock,
             const SiteMap& sites, const DetailWindows& windows);

  // For a trace that has earlier spans of this process, all with lower ids.
  void number_from(std::int64_t id) { history_.number_from(id); }

  // Returns false for a damaged record.
  bool add(const spool::GpuRecord& record, Bytes tail);

  // Gives an operator or a range the id by which GPU work refers to it, once a GPU is traced.
  void number(trace::Span& span);

  // CUPTI knows threads by their id in the system, and sees some that the probe does not, or not
  // yet.
  void see_thread(std::int64_t tid, trace::ThreadId thread) { threads_[tid] = {thread, true}; }
  void offer_thread(std::int64_t tid, trace::ThreadId thread) { threads_[tid] = {thread, false}; }
  std::optional<trace::ThreadId> unclaimed_thread(std::int64_t tid) const;
  // Finds or adds it.
  trace::ThreadId thread_of(std::uint32_t tid);

  // Writes what is complete, or has waited long enough. Every operator and range that began before
  // `open_ticks` has been numbered or is among `open`.
  void write_settled(std::vector<SpanHistory::Open> open, std::uint64_t open_ticks);
  void finish();
  void keep_names(trace::CatalogRenewal& renewal);

 private:
  struct Times {
    std::int64_t start_ns;
    std::int64_t duration_ns;
  };

  struct HostRecord {
    spool::GpuRecord record;
    Times times;
  };

  struct Waiting {
    trace::GpuEvent event;
    std::int64_t arrival_ns;
  };

  struct WaitingSync : Waiting {
    spool::GpuRecord record;
    spool::EventDetail awaited;
  };

  struct Thread {
    trace::ThreadId id;
    bool is_claimed;  // By the probe.
  };

  std::optional<Times> times_of(const spool::GpuRecord& record);
  Waiting begin_event(const spool::GpuRecord& record, Times times, trace::Kind kind);
  bool add_work(const spool::GpuRecord& record, Bytes tail, trace::Kind kind);
  bool add_sync(const spool::GpuRecord& record, Bytes tail);

  void write_ready(std::uint64_t open_ticks, bool is_last);
  void write_host_record(const HostRecord& host);
  bool write_work(trace::GpuEvent event, bool is_overdue);
  bool write_sync(const WaitingSync& sync, bool is_overdue);

  bool is_in_window(std::int64_t start_ns, std::int64_t end_ns) const;
  trace::DeviceId device_of(std::uint32_t index);
  trace::DeviceId any_device();

  trace::Sink* sink_;
  trace::SourceId source_;
  const TickClock* clock_;
  const DetailWindows* windows_;
  GpuDetails details_;
  SpanHistory history_;
  CallTable calls_;
  EventRecords events_;

  bool is_active_ = false;
  std::vector<HostRecord> host_records_;
  std::vector<Waiting> work_;
  std::vector<WaitingSync> syncs_;
  std::unordered_map<std::int64_t, Thread> threads_;
  std::unordered_map<std::uint32_t, trace::DeviceId> devices_;
  std::unordered_map<std::uint32_t, trace::DeviceId> devices_by_context_;
};

}  // namespace stepscope::recorder
