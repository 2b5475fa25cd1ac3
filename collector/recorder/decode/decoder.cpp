#include "collector/recorder/decode/decoder.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "base/sort.h"
#include "collector/recorder/decode/compile_details.h"
#include "collector/recorder/decode/process_notes.h"
#include "trace/model/process_facts.h"

namespace stepscope::recorder {
namespace {

// A step may hold hundreds of young collections. Those count only in its summary.
constexpr std::int64_t shortest_collection_ns = 200'000;
// Such a pause is kept in a step without detail too, and after the last step, for its line.
constexpr std::int64_t long_pause_ns = 1'000'000;
constexpr std::size_t most_transfer_tracks = 256;
// A recorder that has fallen behind needs more, and gives it back afterwards.
constexpr std::size_t most_room_for_ordered = 1 << 17;

}  // namespace

Decoder::Decoder(trace::Sink& sink, trace::SourceId source, const TickClock& clock,
                 const JobSettings& settings)
    : sink_{&sink},
      source_{source},
      clock_{&clock},
      settings_{settings},
      sites_{sink.catalog()},
      operators_{sink.catalog(), sites_},
      memory_{sink, source, sites_},
      steps_{sink, source, settings},
      gpu_{sink, source, clock, sites_, *windows_} {}

void Decoder::decode(Bytes records, Thread& thread) {
  const auto decode_one = [&](spool::RecordType type, Bytes record) {
    if (!dispatch(type, record, thread)) count_damage();
  };
  if (!for_each_record(records, decode_one)) count_damage();
}

void Decoder::review(Bytes records, Thread& thread) {
  for_each_record(records, [&](spool::RecordType type, Bytes record) {
    Bytes fields = record;
    const auto report =
        type == spool::RecordType::step ? take<spool::StepRecord>(fields) : std::nullopt;
    if (type == spool::RecordType::thread || type == spool::RecordType::site ||
        (report && report->order >= settled_order_))
      dispatch(type, record, thread);
  });
}

void Decoder::save(ResumePoint& point) const {
  point.settled_order = settled_order_;
  point.is_in_window = windows_->is_open();
  steps_.save(point);
}

void Decoder::resume(const ResumePoint& point) {
  is_resumed_ = true;
  settled_order_ = point.settled_order;
  last_event_ns_ = point.time_ns;
  windows_->switch_at(sink_->catalog().sources[source_].clock_base_ns + point.time_ns,
                      point.is_in_window);
  steps_.resume(point);
  gpu_.number_from(point.time_ns + 1);
  adopt_threads();
}

void Decoder::adopt_threads() {
  const auto& threads = sink_->catalog().threads;
  for (std::size_t index = 0; index < threads.size(); ++index) {
    const auto id = static_cast<trace::ThreadId>(index);
    if (threads[id].source == source_) gpu_.offer_thread(threads[id].tid, id);
  }
}

template <class Record>
bool Decoder::take_and_add(Bytes bytes, Thread& thread) {
  const auto record = take<Record>(bytes);
  return record && add(*record, bytes, thread);
}

bool Decoder::dispatch(spool::RecordType type, Bytes record, Thread& thread) {
  using Type = spool::RecordType;
  switch (type) {
    case Type::site: return take_and_add<spool::SiteRecord>(record, thread);
    case Type::note: return take_and_add<spool::NoteRecord>(record, thread);
    case Type::step: return take_and_add<spool::StepRecord>(record, thread);
    case Type::detail: return take_and_add<spool::DetailRecord>(record, thread);
    case Type::compile: return take_and_add<spool::CompileRecord>(record, thread);
    case Type::gpu: return take_and_add<spool::GpuRecord>(record, thread);
    case Type::collective: return take_and_add<spool::CollectiveRecord>(record, thread);
    case Type::thread: return take_and_add<spool::ThreadRecord>(record, thread);
    case Type::span: return thread && take_and_add<spool::SpanRecord>(record, thread);
    case Type::counter: return thread && take_and_add<spool::CounterRecord>(record, thread);
    case Type::memory: return thread && take_and_add<spool::MemoryRecord>(record, thread);
    default: return false;
  }
}

bool Decoder::add(const spool::SiteRecord& record, Bytes tail, Thread&) {
  return sites_.define(record, tail, dialect_.get());
}

bool Decoder::add(const spool::NoteRecord& record, Bytes tail, Thread&) {
  if (record.key_bytes > tail.size() || record.text_bytes > tail.size() - record.key_bytes)
    return false;
  trace::Catalog& catalog = sink_->catalog();
  const auto text_of = [&](Bytes bytes) { return catalog[catalog.intern(as_text(bytes))]; };
  const std::string_view key = text_of(tail.first(record.key_bytes));
  const std::string_view text = text_of(tail.subspan(record.key_bytes, record.text_bytes));
  if (key == "framework") adopt_framework(text);
  is_loader_worker_ |= key == "loader_worker";
  if (!key.empty()) return apply_fact(catalog.sources[source_], key, text);
  note_omission(catalog.sources[source_], text);
  if (settings_.tell_omission) settings_.tell_omission(text);
  return true;
}

void Decoder::adopt_framework(std::string_view name) {
  framework_ = name;
  if (settings_.find_dialect) dialect_ = settings_.find_dialect(name, sink_->catalog());
  memory_.wait_for_corrections();
  steps_.expect_setup_of_any_kind();
}

// A compile, in the reserved lane, may name a thread before that has introduced itself.
trace::ThreadId Decoder::thread_id(std::uint32_t thread) {
  trace::Catalog& catalog = sink_->catalog();
  const auto [known, is_new] = threads_.try_emplace(thread);
  if (is_new)
    known->second = catalog.threads.add({.source = source_, .pid = catalog.sources[source_].pid});
  return known->second;
}

// The probe numbers threads upwards from 1. Transfers that overlap get tracks of their own, since
// a collective around another one would count as only its wrapper.
trace::ThreadId Decoder::threadless_track(const trace::Span& span) {
  const auto track = [this](std::uint32_t number, const char* name) {
    const trace::ThreadId id = thread_id(number);
    sink_->catalog().threads[id].name = name;
    return id;
  };
  if (sink_->catalog()[span.site].role != trace::Role::collective) return track(0, "ranges");
  std::vector<std::int64_t>& ends_ns = transfer_ends_ns_;
  auto free = std::ranges::find_if(ends_ns, [&](std::int64_t ns) { return ns < span.start_ns; });
  if (free == ends_ns.end()) {
    if (ends_ns.size() < most_transfer_tracks) ends_ns.emplace_back();
    free = ends_ns.end() - 1;
  }
  *free = span.end_ns();
  return track(~static_cast<std::uint32_t>(free - ends_ns.begin()), "transfers");
}

bool Decoder::add(const spool::ThreadRecord& record, Bytes, Thread& thread) {
  trace::Catalog& catalog = sink_->catalog();
  if (const auto unclaimed = gpu_.unclaimed_thread(record.tid)) {
    threads_.try_emplace(record.thread, *unclaimed);
  }
  thread = thread_id(record.thread);
  gpu_.see_thread(record.tid, *thread);
  catalog.threads[*thread].tid = record.tid;
  if (!activity_.loop_thread && record.tid == catalog.sources[source_].pid)
    activity_.loop_thread = thread;
  catalog.threads[*thread].name = catalog[catalog.intern(text_in(record.name))];
  return true;
}

bool Decoder::add(const spool::CompileRecord& record, Bytes tail, Thread&) {
  const auto end_ns = clock_->to_ns(record.end_ticks);
  if (!end_ns) return clock_->is_early(record.end_ticks);
  std::optional<trace::Compile> compile = describe_compile(record, tail, sink_->catalog());
  if (!compile) return false;
  if (dialect_) dialect_->explain(*compile);
  // One that began before the recording did is cut to it.
  compile->duration_ns = std::clamp<std::int64_t>(record.duration_ns, 0, *end_ns);
  compile->start_ns = *end_ns - compile->duration_ns;
  compile->thread = thread_id(record.thread);
  steps_.see_compile(*compile);
  sink_->add(*compile);
  return true;
}

bool Decoder::add(const spool::SpanRecord& record, Bytes tail, Thread& thread) {
  const auto start_ns = clock_->to_ns(record.start_ticks);
  const auto end_ns = clock_->to_ns(record.end_ticks);
  if (!start_ns || !end_ns) return clock_->is_early(record.start_ticks);
  trace::Span span{.start_ns = *start_ns,
                   .duration_ns = std::max<std::int64_t>(*end_ns - *start_ns, 0),
                   .thread = *thread,
                   .site = sites_.id(record.site),
                   .module = sites_.name(record.module)};
  if (record.is_threadless != 0) span.thread = threadless_track(span);
  if (!tail.empty() && !operators_.describe(span, tail, dialect_.get())) return false;
  const trace::Role role = sink_->catalog()[span.site].role;
  // Launches are looked up in the order in which spans ended, and an evaluation is told late.
  if (record.is_threadless == 0 && role != trace::Role::evaluation) gpu_.number(span);
  steps_.see_span(span);
  activity_.see_span(sink_->catalog()[span.site], *thread);
  last_event_ns_ = std::max(last_event_ns_, *end_ns);
  if (role == trace::Role::garbage_collection && span.duration_ns < shortest_collection_ns)
    return true;
  // The probe has left out all other spans between windows.
  const bool is_long_pause = trace::is_pause(role) && span.duration_ns >= long_pause_ns;
  const bool may_be_between =
      is_loader_worker_ || ((record.site & spool::summary_bit) != 0 && !is_long_pause);
  if (!may_be_between || is_in_window(span)) {
    sink_->add(span);
  } else if (!is_loader_worker_) {
    steps_.write_if_step_is_slow(span);
  }
  return true;
}

bool Decoder::is_in_window(const trace::Span& span) const {
  const trace::Source& source = sink_->catalog().sources[source_];
  const DetailWindows* windows = windows_.get();
  if (is_loader_worker_) {
    const WindowsByRank* by_rank = settings_.windows_by_rank;
    if (by_rank == nullptr || !by_rank->contains(source.rank)) return true;
    windows = by_rank->at(source.rank).get();
  }
  return windows->overlap(source.clock_base_ns + span.start_ns,
                          source.clock_base_ns + span.end_ns());
}

bool Decoder::add(const spool::CounterRecord& record, Bytes, Thread& thread) {
  const auto time_ns = clock_->to_ns(record.ticks);
  if (!time_ns) return clock_->is_early(record.ticks);
  if (sink_->catalog()[sites_.name(record.site)] == Activity::evaluation_counter) {
    activity_.see_evaluation(record.value != 0);
    return true;
  }
  sink_->add(trace::CounterSample{.time_ns = *time_ns,
                                  .value = record.value,
                                  .thread = *thread,
                                  .name = sites_.name(record.site)});
  return true;
}

bool Decoder::add(const spool::CollectiveRecord& record, Bytes tail, Thread&) {
  const auto time_ns = clock_->to_ns(record.ticks);
  ++activity_.milestones;
  return time_ns ? collectives_.add(record, tail, *time_ns) : clock_->is_early(record.ticks);
}

bool Decoder::add(const spool::GpuRecord& record, Bytes tail, Thread&) {
  if (record.kind == spool::GpuKind::kernel) ++activity_.loop_work;
  if (record.kind != spool::GpuKind::queue_done) {
    steps_.see_gpu_record();
    return gpu_.add(record, tail);
  }
  const auto queued_ns = clock_->to_ns(record.start_ticks);
  const auto delay_ns = take<std::int64_t>(tail);
  if (!queued_ns) return clock_->is_early(record.start_ticks);
  if (!delay_ns || !trace::is_usable_time(*queued_ns, *delay_ns)) return false;
  steps_.see_gpu_done(*queued_ns, *queued_ns + *delay_ns);
  return true;
}

template <class Record>
bool Decoder::hold(const Record& record, trace::ThreadId thread) {
  const auto time_ns = clock_->to_ns(record.ticks);
  if (!time_ns) return clock_->is_early(record.ticks);
  last_event_ns_ = std::max(last_event_ns_, *time_ns);
  ordered_.push_back({.order = record.order, .moment = {*time_ns, thread}, .record = record});
  return true;
}

bool Decoder::add(const spool::MemoryRecord& record, Bytes tail, Thread& thread) {
  if (record.change == spool::MemoryChange::counted && !is_resumed_ &&
      clock_->to_ns(record.ticks)) {
    if (const auto counts = take<spool::Counts>(tail)) memory_.hold_counts(record.order, *counts);
  }
  if (record.change == spool::MemoryChange::allocate) activity_.see_work(*thread);
  return is_resumed_ || hold(record, *thread);
}

bool Decoder::add(const spool::StepRecord& record, Bytes, Thread&) {
  if (settings_.windows_by_rank != nullptr && !is_loader_worker_)
    (*settings_.windows_by_rank)[sink_->catalog().sources[source_].rank] = windows_;
  // Each report takes an order. A number beyond it would pass for later than all true steps.
  return record.number >= 0 && std::cmp_less_equal(record.number, record.order) && hold(record, {});
}

// The reserved lane is read first, so a window is known before any of its events.
bool Decoder::add(const spool::DetailRecord& record, Bytes, Thread&) {
  if (const auto time_ns = clock_->to_ns(record.ticks))
    windows_->switch_at(sink_->catalog().sources[source_].clock_base_ns + *time_ns,
                        record.is_on != 0);
  return hold(record, {});
}

void Decoder::apply_ordered_before(std::uint64_t order) {
  // What was held over last time is due by now, unless its number was scribbled on.
  for (Ordered& event : ordered_ | std::views::take(held_over_)) {
    if (event.order >= order) event.order = 0;
  }
  // Those of one thread arrive in order.
  sort_nearly_sorted(std::span{ordered_}, [](const Ordered& each) {
    return std::pair{each.order, each.moment.time_ns};
  });
  const auto later = std::ranges::lower_bound(ordered_, order, {}, &Ordered::order);
  std::for_each(ordered_.begin(), later, [&](const Ordered& event) { apply(event); });
  ordered_.erase(ordered_.begin(), later);
  if (ordered_.capacity() > most_room_for_ordered) ordered_.shrink_to_fit();
  held_over_ = ordered_.size();
  settled_order_ = order;
  sites_.end_reading();
  steps_.write_latest();
  memory_.write_overdue(clock_->now_ns());
}

void Decoder::apply(const Ordered& event) {
  const std::int64_t time_ns = event.moment.time_ns;
  if (const auto* report = std::get_if<spool::StepRecord>(&event.record)) {
    memory_.end_step(report->number, time_ns);
    steps_.see_report(*report, time_ns, sink_->catalog()[sites_.name(report->name)]);
    return;
  }
  if (const auto* change = std::get_if<spool::DetailRecord>(&event.record)) {
    memory_.switch_detail(change->is_on != 0, time_ns);
    return;
  }
  const auto& record = std::get<spool::MemoryRecord>(event.record);
  if (!memory_.apply(record, event.moment)) count_damage();
  steps_.see_memory(time_ns, memory_.fullest_device_bytes());
}

void Decoder::write_gpu_records(const OpenOperations& open) {
  std::vector<SpanHistory::Open> spans;
  for (const auto& [thread, site, start_ticks] : open.spans) {
    // A library's range is open like any other, and owns no work.
    if (!trace::is_operation(sink_->catalog()[sites_.id(site)].kind)) continue;
    const auto known = threads_.find(thread);
    const auto start_ns = clock_->to_ns(start_ticks);
    if (known != threads_.end() && start_ns) spans.push_back({known->second, *start_ns});
  }
  gpu_.write_settled(std::move(spans), open.ticks);
}

std::optional<trace::Span> Decoder::open_span(std::uint32_t thread, stepscope_site site,
                                              stepscope_site module, std::uint64_t start_ticks) {
  const auto known = threads_.find(thread);
  const auto start_ns = clock_->to_ns(start_ticks);
  if (known == threads_.end() || !start_ns || *start_ns > clock_->now_ns()) return std::nullopt;
  trace::Catalog& catalog = sink_->catalog();
  const trace::Arguments arguments{.extra = catalog.intern(trace::open_span_mark)};
  return trace::Span{.start_ns = *start_ns,
                     .duration_ns = std::max<std::int64_t>(end_ns() - *start_ns, 0),
                     .thread = known->second,
                     .site = sites_.id(site),
                     .arguments = catalog.intern(arguments),
                     .module = sites_.name(module)};
}

void Decoder::write_open_span(trace::Span span) {
  gpu_.number(span);
  sink_->add(span);
}

void Decoder::apply_last_counts(std::span<const spool::SharedTally> tallies) {
  if (is_resumed_ || threads_.empty()) return;
  const trace::ThreadId thread = activity_.loop_thread.value_or(threads_.begin()->second);
  for (std::size_t place = 0; place < tallies.size(); ++place) {
    const spool::SharedTally& tally = tallies[place];
    if (tally.is_in_use == 0) continue;
    const auto apply_counts = [&](const spool::Counts& counts, std::int64_t time_ns) {
      last_event_ns_ = std::max(last_event_ns_, time_ns);
      const spool::MemoryRecord record{
          .change = spool::MemoryChange::counted, .device = tally.device, .address = place};
      memory_.hold_counts(record.order, counts);
      if (!memory_.apply(record, {time_ns, thread})) count_damage();
    };
    if (const auto peak_ns = clock_->to_ns(tally.peak_ticks)) apply_counts(tally.at_peak, *peak_ns);
    apply_counts(tally.now, last_event_ns_);
  }
}

void Decoder::finish(std::span<const spool::SharedTally> tallies) {
  apply_ordered_before(std::numeric_limits<std::uint64_t>::max());
  apply_last_counts(tallies);
  steps_.finish();
  memory_.finish();
  gpu_.finish();
}

void Decoder::keep_names(trace::CatalogRenewal& renewal) {
  sites_.keep_names(renewal);
  operators_.forget();
  memory_.keep_names(renewal);
  steps_.keep_names(renewal);
  gpu_.keep_names(renewal);
  // A dialect remembers its answers by id.
  if (dialect_) dialect_ = settings_.find_dialect(framework_, sink_->catalog());
}

void Decoder::count_damage() {
  sink_->catalog().sources[source_].note(trace::HealthCause::damaged_spool, 1,
                                         "damaged records in the spool were skipped");
}

}  // namespace stepscope::recorder
