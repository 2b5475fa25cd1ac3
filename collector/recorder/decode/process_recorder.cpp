#include "collector/recorder/decode/process_recorder.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/command_line.h"
#include "base/proc_file.h"
#include "base/utf8.h"
#include "collector/recorder/spool/host.h"
#include "trace/model/process_facts.h"
#include "trace/model/secrets.h"

namespace stepscope::recorder {
namespace {

constexpr std::int64_t calibration_ns = 2'000'000;
constexpr int most_snapshots = 3;
constexpr std::uint64_t most_unsettled = 64;
// More than a job can emit, and so few that counts cannot overflow.
constexpr std::uint64_t most_dropped = std::uint64_t{1} << 48;

// Linux wakes a thread where it last ran, and on a small machine often without looking for an idle
// processor. A recorder that started beside its job would then interrupt it at every poll.
void leave_cpu(int cpu) {
  cpu_set_t allowed;
  if (cpu < 0 || cpu != sched_getcpu() || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

// How long the process had run when its probe started. 0 if it is gone, as a short program may be.
std::int64_t age_at_probe_ns(const spool::Identity& identity) {
  constexpr int place_of_start = 19;
  std::string buffer;
  const ProcFile stat{"/proc/" + std::to_string(identity.pid) + "/stat"};
  const auto start_ticks = number_at(stat_fields(stat.read(buffer)), place_of_start);
  if (!start_ticks) return 0;
  const std::int64_t asleep_ns =
      spool::read_clock_ns(CLOCK_BOOTTIME) - spool::read_clock_ns(CLOCK_MONOTONIC);
  const std::int64_t start_ns = *start_ticks * (1'000'000'000 / sysconf(_SC_CLK_TCK)) - asleep_ns;
  return std::max<std::int64_t>(identity.created.monotonic_ns - start_ns, 0);
}

auto entries_of(const spool::OpenSpans& open) {
  return std::span{open.entries}.first(std::min(open.depth.load(), spool::OpenSpans::capacity));
}

OpenOperations read_open_operations(const spool::Header& header, spool::TickSource tick_source) {
  OpenOperations operations{.ticks = spool::read_ticks(tick_source)};
  for (const spool::OpenSpans& open : header.open_spans) {
    for (const auto& entry : entries_of(open)) {
      if (spool::kind_of(entry.site) > STEPSCOPE_KIND_BACKWARD) continue;
      operations.spans.push_back({open.thread, entry.site, entry.start_ticks});
    }
  }
  return operations;
}

// The sites that last, and the facts that say how to read them.
std::vector<std::byte> names_in(Bytes records) {
  std::vector<std::byte> names;
  for_each_record(records, [&](spool::RecordType type, Bytes record) {
    Bytes fields = record;
    const auto note =
        type == spool::RecordType::note ? take<spool::NoteRecord>(fields) : std::nullopt;
    const auto site =
        type == spool::RecordType::site ? take<spool::SiteRecord>(fields) : std::nullopt;
    if ((site && !spool::is_passing(site->site)) || (note && note->key_bytes > 0))
      names.insert(names.end(), record.begin(), record.end());
  });
  return names;
}

trace::Source describe(const spool::Identity& identity, bool keeps_arguments) {
  trace::Source source{.name = to_utf8(text_in(identity.command)),
                       .framework = "stepscope",
                       .host = host_name(),
                       .pid = identity.pid,
                       .rank = identity.rank,
                       .world_size = std::max(identity.world_size, trace::absent),
                       .clock_base_ns = identity.created.unix_ns,
                       .finished = false,
                       .metadata = {{trace::Source::resume_key, ""}}};
  if (keeps_arguments) {
    source.metadata[trace::keeps_arguments_key] = "true";
  } else {
    // The probe may be an older one, or have been told otherwise by another recorder.
    source.name = base::without_arguments(source.name);
  }
  // This is what stays in the trace if the recorder dies.
  source.note(trace::HealthCause::still_recording, 1,
              "the recording is still running, or was killed before it could finish");
  return source;
}

}  // namespace

trace::SourceId add_source(trace::Catalog& catalog, const spool::Identity& identity,
                           bool keeps_arguments) {
  return catalog.sources.add(describe(identity, keeps_arguments));
}

void end_source(trace::Source& source, std::string_view failure) {
  std::erase_if(source.health, [](const trace::HealthIssue& issue) {
    return issue.code() == trace::HealthCode::unfinished;
  });
  source.metadata.erase(trace::Source::resume_key);
  source.finished = failure.empty();
  if (!source.finished) source.note(trace::HealthCause::died, 1, failure);
}

ProcessRecorder::ProcessRecorder(trace::Sink& sink, const spool::Identity& identity,
                                 const spool::Attachment& attachment, std::uint32_t reader,
                                 const JobSettings& settings)
    : ProcessRecorder{sink,
                      add_source(sink.catalog(), identity, settings.keeps_arguments),
                      identity,
                      attachment,
                      SpoolReader{attachment.view, reader},
                      settings} {
  // A program that records itself asks only about the time from then on.
  trace::note_process_start(source(), 0);
}

ProcessRecorder::ProcessRecorder(trace::Sink& sink, const SpoolFile& file,
                                 const JobSettings& settings)
    : ProcessRecorder{sink,
                      add_source(sink.catalog(), file.identity(), settings.keeps_arguments),
                      file.identity(),
                      {.view = file.view(), .start = file.identity().created},
                      SpoolReader{file},
                      settings} {
  trace::note_process_start(source(), -age_at_probe_ns(file.identity()));
}

ProcessRecorder::ProcessRecorder(trace::Sink& sink, const SpoolFile& file, trace::SourceId source,
                                 const JobSettings& settings)
    : ProcessRecorder{sink,
                      source,
                      file.identity(),
                      {.view = file.view(), .start = file.identity().created},
                      SpoolReader{file},
                      settings} {
  trace::Source described = describe(file.identity(), settings.keeps_arguments);
  described.metadata.merge(this->source().metadata);
  described.health = this->source().health;
  this->source() = std::move(described);
  decoder_.adopt_threads();
}

ProcessRecorder::ProcessRecorder(trace::Sink& sink, trace::SourceId source,
                                 const SpoolFile& leftover, const JobSettings& settings)
    : ProcessRecorder{sink,
                      source,
                      leftover.identity(),
                      {.view = leftover.view(), .start = leftover.identity().created},
                      SpoolReader{leftover},
                      settings} {
  decoder_.end_at_last_event();
  std::optional<trace::ThreadId> no_thread;
  decoder_.decode(leftover.kept_names(), no_thread);
  auto point = ResumePoint::parse(this->source().metadata[trace::Source::resume_key]);
  // The trace that had the rest is gone.
  if (!point && header_->releases != 0) point.emplace();
  if (!point) return;
  clock_.advance({.ticks = point->ticks,
                  .monotonic_ns = leftover.identity().created.monotonic_ns + point->time_ns});
  decoder_.resume(*point);
  dropped_seen_ = point->dropped_events;
  read_by_another_ = std::move(point->read_bytes);
}

ProcessRecorder::ProcessRecorder(trace::Sink& sink, trace::SourceId source,
                                 const spool::Identity& identity,
                                 const spool::Attachment& attachment, SpoolReader reader,
                                 const JobSettings& settings)
    : sink_{&sink},
      source_{source},
      header_{attachment.view.header},
      tick_source_{identity.tick_source},
      dropped_seen_{attachment.dropped_before},
      after_chunk_{settings.after_chunk},
      clock_{attachment.start},
      reader_{std::move(reader)},
      decoder_{sink, source_, clock_, settings} {
  this->source().clock_base_ns = attachment.start.unix_ns;
  const std::int64_t age_ns = spool::read_clock_ns(CLOCK_MONOTONIC) - attachment.start.monotonic_ns;
  std::this_thread::sleep_for(std::chrono::nanoseconds{calibration_ns - age_ns});
}

void ProcessRecorder::drain(const std::function<void(Bytes)>& keep_names) {
  leave_cpu(header_->busy_cpu.load(std::memory_order_relaxed));
  std::uint64_t settled_order = 0;
  OpenOperations open;
  // If we lose the processor in here, the snapshot has the events of many steps that cannot be
  // written yet, and the size limit would not know where those steps end or which were slow.
  for (int tries = 0; tries < most_snapshots; ++tries) {
    settled_order = header_->next_order.load(std::memory_order_acquire);
    open = read_open_operations(*header_, tick_source_);
    reader_.take_snapshot();
    if (header_->next_order.load() - settled_order <= most_unsettled) break;
  }
  clock_.advance(spool::read_clock_pair(tick_source_));
  for (spool::SharedTally& tally : header_->tallies) ++tally.polls;
  reader_.read([&](const SpoolReader::Records& records, auto& thread) {
    if (keep_names && records.lane == spool::Lane::reserved) keep_names(names_in(records.bytes));
    const auto read = read_by_another_.extract(records.ticket);
    const std::size_t old_bytes =
        read ? std::min<std::size_t>(read.mapped(), records.bytes.size()) : 0;
    decoder_.review(records.bytes.first(old_bytes), thread);
    decoder_.decode(records.bytes.subspan(old_bytes), thread);
    if (after_chunk_) after_chunk_();
  });
  decoder_.apply_ordered_before(settled_order);
  decoder_.write_gpu_records(open);

  if (!reader_.is_expected() && !std::exchange(is_head_damaged_, true)) {
    source().note(trace::HealthCause::damaged_spool, 1,
                  "the job overwrote the head of its spool, so later events may be missing");
  }
  const std::uint64_t dropped = header_->dropped_events.load(std::memory_order_relaxed);
  const bool has_dropped = dropped > dropped_seen_ && dropped < most_dropped;
  decoder_.see_drops(has_dropped);
  if (has_dropped) {
    source().note(
        trace::HealthCause::spool_full, static_cast<std::int64_t>(dropped - dropped_seen_),
        "events came faster than they could be written; a larger spool holds longer bursts");
    dropped_seen_ = dropped;
  }
}

std::vector<trace::Span> ProcessRecorder::open_spans() {
  std::vector<trace::Span> spans;
  for (const spool::OpenSpans& open : header_->open_spans) {
    for (const auto& entry : entries_of(open)) {
      if (auto span = decoder_.open_span(open.thread, entry.site, entry.module, entry.start_ticks))
        spans.push_back(*span);
    }
  }
  return spans;
}

void ProcessRecorder::prepare_commit(std::vector<trace::Span>& open_spans) {
  std::ranges::copy(this->open_spans(), std::back_inserter(open_spans));
  decoder_.forget_old_sites();
  ResumePoint point{.ticks = clock_.now_ticks(),
                    .time_ns = clock_.now_ns(),
                    .dropped_events = dropped_seen_,
                    .read_bytes = reader_.read_bytes()};
  decoder_.save(point);
  trace::note_process_end(source(), decoder_.end_ns());
  source().metadata[trace::Source::resume_key] = point.text();
}

std::optional<std::string> ProcessRecorder::finish() {
  decoder_.finish(header_->tallies);
  trace::note_process_end(source(), decoder_.end_ns());
  const std::vector<trace::Span> spans = open_spans();
  std::optional<std::string> place;
  for (const trace::Span& span : spans) {
    decoder_.write_open_span(span);
    if (span.thread == spans.front().thread) place = sink_->catalog().name(span.site);
  }
  return place;
}

}  // namespace stepscope::recorder
