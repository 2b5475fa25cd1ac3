#include "collector/recorder/decode/gpu_decoder.h"

#include <utility>

#include "collector/probe/spool/gpu_keys.h"

namespace stepscope::recorder {
namespace {

using spool::GpuKind;
using trace::absent;
using trace::HealthCause;
using trace::Kind;

// What has not come by then is taken not to exist: a launch from before the recording, say.
constexpr std::int64_t longest_wait_ns = 5'000'000'000;

std::int64_t correlation_of(const spool::GpuRecord& record) {
  return record.correlation > 0 ? record.correlation : absent;
}

}  // namespace

GpuDecoder::GpuDecoder(trace::Sink& sink, trace::SourceId source, const TickClock& clock,
                       const SiteMap& sites, const DetailWindows& windows)
    : sink_{&sink},
      source_{source},
      clock_{&clock},
      windows_{&windows},
      details_{sink.catalog(), source, sites} {}

bool GpuDecoder::add(const spool::GpuRecord& record, Bytes tail) {
  is_active_ |= record.kind <= GpuKind::started;
  switch (record.kind) {
    case GpuKind::call:
    case GpuKind::overhead:
      if (const auto times = times_of(record)) host_records_.push_back({record, *times});
      return true;
    case GpuKind::kernel: return add_work(record, tail, Kind::kernel);
    case GpuKind::copy: return add_work(record, tail, Kind::memcpy);
    case GpuKind::memset: return add_work(record, tail, Kind::memset);
    case GpuKind::sync: return add_sync(record, tail);
    case GpuKind::event_record: {
      const auto event = take<spool::EventDetail>(tail);
      if (event) events_.add(record, *event);
      return event.has_value();
    }
    default: return details_.note(record, tail);
  }
}

// Nothing for a record from before the recording, or with no usable time, which is counted.
std::optional<GpuDecoder::Times> GpuDecoder::times_of(const spool::GpuRecord& record) {
  if (record.start_ticks != 0 && record.start_ticks <= record.end_ticks) {
    if (clock_->is_early(record.start_ticks)) return std::nullopt;
    const auto start_ns = clock_->to_ns(record.start_ticks);
    const auto end_ns = clock_->to_ns(record.end_ticks);
    if (start_ns && end_ns) return Times{*start_ns, *end_ns - *start_ns};
  }
  sink_->catalog().sources[source_].note(HealthCause::unusable_times, 1,
                                         "records with no usable time were left out");
  return std::nullopt;
}

GpuDecoder::Waiting GpuDecoder::begin_event(const spool::GpuRecord& record, Times times,
                                            Kind kind) {
  return {.event = {.start_ns = times.start_ns,
                    .duration_ns = times.duration_ns,
                    .stream = record.stream != spool::no_gpu_id ? record.stream : absent,
                    .correlation = correlation_of(record),
                    .site = details_.site(record.name, kind)},
          .arrival_ns = clock_->now_ns()};
}

bool GpuDecoder::add_work(const spool::GpuRecord& record, Bytes tail, Kind kind) {
  calls_.add_work(correlation_of(record));
  const auto times = times_of(record);
  if (!times) return true;
  const auto arguments = details_.work_arguments(record, tail);
  if (!arguments || record.device >= most_gpus) return false;
  trace::GpuEvent& event = work_.emplace_back(begin_event(record, *times, kind)).event;
  event.arguments = *arguments;
  event.device = devices_by_context_[record.context] = device_of(record.device);
  return true;
}

bool GpuDecoder::add_sync(const spool::GpuRecord& record, Bytes tail) {
  const auto awaited = take<spool::EventDetail>(tail);
  if (!awaited) return false;
  if (const auto times = times_of(record)) {
    syncs_.push_back({begin_event(record, *times, Kind::gpu_sync), record, *awaited});
  }
  return true;
}

void GpuDecoder::number(trace::Span& span) {
  if (is_active_ && trace::is_operation(sink_->catalog()[span.site].kind)) {
    span.correlation = history_.add(span);
  }
}

void GpuDecoder::write_settled(std::vector<SpanHistory::Open> open, std::uint64_t open_ticks) {
  history_.set_open(std::move(open));
  write_ready(open_ticks, false);
}

void GpuDecoder::finish() {
  write_ready(0, true);
  sink_->catalog().sources[source_].note(HealthCause::kernels_missing,
                                         calls_.count_launches_without_work(),
                                         "kernels were launched that the trace has no record of");
}

void GpuDecoder::keep_names(trace::CatalogRenewal& renewal) {
  details_.forget();
  for (Waiting& work : work_) renewal.keep_names_of(work.event);
  for (WaitingSync& sync : syncs_) renewal.keep_names_of(sync.event);
}

void GpuDecoder::write_ready(std::uint64_t open_ticks, bool is_last) {
  std::erase_if(host_records_, [&](const HostRecord& host) {
    // The span around a later call may be neither among the open ones nor among the ended.
    const bool is_settled = is_last || host.record.start_ticks < open_ticks;
    if (is_settled) write_host_record(host);
    return is_settled;
  });
  const auto is_overdue = [&](const Waiting& waiting) {
    return is_last || clock_->now_ns() - waiting.arrival_ns > longest_wait_ns;
  };
  std::erase_if(work_,
                [&](const Waiting& work) { return write_work(work.event, is_overdue(work)); });
  std::erase_if(syncs_,
                [&](const WaitingSync& sync) { return write_sync(sync, is_overdue(sync)); });
}

void GpuDecoder::write_host_record(const HostRecord& host) {
  const auto& [record, times] = host;
  const bool is_call = record.kind == GpuKind::call;
  trace::Span span{.start_ns = times.start_ns,
                   .duration_ns = times.duration_ns,
                   .thread = thread_of(record.tid),
                   .site = details_.site(record.name, is_call ? Kind::runtime : Kind::overhead)};
  if (is_call) {
    const trace::Catalog& catalog = sink_->catalog();
    span.correlation = correlation_of(record);
    if (record.status != 0) span.arguments = details_.failure_arguments(record.status);
    // Where CUPTI keeps its own clock, a call may seem to begin just before its operator does.
    const std::int64_t middle_ns = span.start_ns + span.duration_ns / 2;
    calls_.add_call({.correlation = span.correlation,
                     .start_ns = span.start_ns,
                     .operator_id = history_.find(span.thread, middle_ns),
                     .name = catalog.name(span.site),
                     .is_launch = catalog[span.site].role == trace::Role::launch,
                     .has_failed = record.status != 0});
  }
  if (is_in_window(span.start_ns, span.end_ns())) sink_->add(span);
}

bool GpuDecoder::is_in_window(std::int64_t start_ns, std::int64_t end_ns) const {
  const std::int64_t base_ns = sink_->catalog().sources[source_].clock_base_ns;
  return windows_->overlap(base_ns + start_ns, base_ns + end_ns);
}

bool GpuDecoder::write_work(trace::GpuEvent event, bool is_overdue) {
  const auto caller = calls_.caller_of(event.correlation);
  if (!caller && !is_overdue) return false;
  event.operator_id = caller ? caller->operator_id : absent;
  const bool is_launched_in_window =
      caller && caller->start_ns != absent && is_in_window(caller->start_ns, caller->start_ns);
  if (is_launched_in_window || is_in_window(event.start_ns, event.end_ns())) sink_->add(event);
  return true;
}

bool GpuDecoder::write_sync(const WaitingSync& sync, bool is_overdue) {
  // CUPTI reports a poll of an event or a stream as if it were a wait.
  const auto caller = calls_.caller_of(sync.event.correlation);
  if (caller && caller->is_query) return true;

  const EventRecords::Found recorded = events_.find(sync.record, sync.awaited);
  // A sync tells only its context, and work tells which device that is on.
  const auto device = devices_by_context_.find(sync.record.context);
  const bool is_placed = device != devices_by_context_.end();
  if (!is_overdue && (!is_placed || !recorded.is_final)) return false;

  trace::GpuEvent event = sync.event;
  event.device = is_placed ? device->second : any_device();
  event.waits_for = recorded.correlation > 0 ? recorded.correlation : absent;
  event.arguments = details_.sync_arguments(sync.record, recorded.stream);
  return write_work(event, is_overdue);
}

std::optional<trace::ThreadId> GpuDecoder::unclaimed_thread(std::int64_t tid) const {
  const auto known = threads_.find(tid);
  if (known == threads_.end() || known->second.is_claimed) return std::nullopt;
  return known->second.id;
}

trace::ThreadId GpuDecoder::thread_of(std::uint32_t tid) {
  const auto [known, is_new] = threads_.try_emplace(tid);
  if (is_new) {
    trace::Catalog& catalog = sink_->catalog();
    known->second.id = catalog.threads.add({.source = source_,
                                            .pid = catalog.sources[source_].pid,
                                            .tid = tid != 0 ? tid : absent,
                                            .name = tid != 0 ? "" : "CUPTI"});
  }
  return known->second.id;
}

trace::DeviceId GpuDecoder::device_of(std::uint32_t index) {
  const auto [known, is_new] = devices_.try_emplace(index);
  if (is_new) {
    known->second = sink_->catalog().device(source_, "cuda", index);
    sink_->catalog().devices[known->second].vendor = "nvidia";
    sink_->catalog().sources[source_].metadata[spool::gpu_used_key + std::to_string(index)] = "1";
  }
  return known->second;
}

trace::DeviceId GpuDecoder::any_device() {
  return devices_.empty() ? device_of(0) : devices_.begin()->second;
}

}  // namespace stepscope::recorder
