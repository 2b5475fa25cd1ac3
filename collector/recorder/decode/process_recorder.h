#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "collector/probe/spool/attach.h"
#include "collector/recorder/decode/decoder.h"
#include "collector/recorder/spool/spool_file.h"
#include "collector/recorder/spool/spool_reader.h"
#include "collector/recorder/spool/tick_clock.h"
#include "trace/model/collective_log.h"
#include "trace/model/sink.h"

namespace stepscope::recorder {

// Adds a source for a process of this host. It counts as unfinished until `end_source`.
trace::SourceId add_source(trace::Catalog& catalog, const spool::Identity& identity,
                           bool keeps_arguments = false);

// `failure` says how the process was cut short, and is empty if it was not.
void end_source(trace::Source& source, std::string_view failure);

// Drains the spool of one process into one source of a trace.
class ProcessRecorder {
 public:
  // `identity` is a checked copy of the spool's. `reader` is our bit in the chunks' states.
  ProcessRecorder(trace::Sink& sink, const spool::Identity& identity,
                  const spool::Attachment& attachment, std::uint32_t reader,
                  const JobSettings& settings = {});
  // For another process. The file must outlast it, here and below.
  ProcessRecorder(trace::Sink& sink, const SpoolFile& file, const JobSettings& settings);
  // For a process whose stacks were given a source before it had a spool.
  ProcessRecorder(trace::Sink& sink, const SpoolFile& file, trace::SourceId source,
                  const JobSettings& settings);
  // For a spool that has lost its recorder. `source` may hold what that one wrote.
  ProcessRecorder(trace::Sink& sink, trace::SourceId source, const SpoolFile& leftover,
                  const JobSettings& settings);

  // `keep_names` gets the records that a later reader could not do without.
  void drain(const std::function<void(Bytes)>& keep_names = {});

  // Before a commit: adds the spans that are open, and notes in the source how far it has come.
  void prepare_commit(std::vector<trace::Span>& open_spans);
  // After one. Until then the spool still has all that the trace lacks.
  void release() { reader_.release(); }
  bool holds_much() const { return reader_.holds_much(); }
  void keep_names(trace::CatalogRenewal& renewal) { decoder_.keep_names(renewal); }

  // Writes what was held back, and the spans that are still open. Returns the innermost of them on
  // the first thread that has any. Drain first.
  std::optional<std::string> finish();

  // As of the latest drain, with or without detail.
  trace::CollectiveLog collective_log() const { return decoder_.collective_log(); }
  const Activity& activity() const { return decoder_.activity(); }
  std::int64_t now_ns() const { return clock_.now_ns(); }
  bool has_exited() const { return header_->exited != 0; }
  // Those of each thread, outermost first.
  std::vector<trace::Span> open_spans();

  trace::Source& source() { return sink_->catalog().sources[source_]; }
  trace::SourceId source_id() const { return source_; }
  trace::ThreadId find_thread(std::int64_t tid) { return decoder_.find_thread(tid); }

 private:
  ProcessRecorder(trace::Sink& sink, trace::SourceId source, const spool::Identity& identity,
                  const spool::Attachment& attachment, SpoolReader reader,
                  const JobSettings& settings);

  trace::Sink* sink_;
  trace::SourceId source_;
  spool::Header* header_;
  spool::TickSource tick_source_;
  std::uint64_t dropped_seen_;
  bool is_head_damaged_ = false;
  std::function<void()> after_chunk_;
  TickClock clock_;
  SpoolReader reader_;
  Decoder decoder_;
  std::map<std::uint64_t, std::uint32_t> read_by_another_;
};

}  // namespace stepscope::recorder
