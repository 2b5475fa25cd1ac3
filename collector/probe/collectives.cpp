#include <stepscope/collectives.h>

#include <cstddef>
#include <cstring>

#include "collector/probe/process.h"
#include "collector/probe/spool/collective_records.h"

namespace spool = stepscope::spool;
using namespace stepscope::probe;

namespace {

// The tail of a collective's span, which ends in that of its record.
class Tail {
 public:
  explicit Tail(const stepscope_collective& collective)
      : label_{.sequence = static_cast<std::uint64_t>(collective.sequence),
               .flops = -1,
               .bytes = -1,
               .input_count = spool::CollectiveDetail::is_next},
        detail_{.input_elements = collective.input_elements,
                .output_elements = collective.output_elements,
                .site = collective.site,
                .group_size = collective.group_size,
                .place = collective.place,
                .peer_place = collective.peer_place,
                .peer_rank = collective.peer_rank,
                .direction = static_cast<std::uint8_t>(collective.direction),
                .dtype = static_cast<std::uint8_t>(collective.dtype)} {
    if (collective.group != nullptr)
      detail_.group_bytes = std::string_view{collective.group}.copy(group_, sizeof group_);
  }

  std::span<const std::byte> of_span() const {
    return std::as_bytes(std::span{this, 1}).first(offsetof(Tail, group_) + detail_.group_bytes);
  }
  std::span<const std::byte> of_record() const { return of_span().subspan(sizeof label_); }

 private:
  spool::OperatorDetail label_;
  spool::CollectiveDetail detail_;
  char group_[spool::max_group_name_bytes];
};

}  // namespace

void stepscope_log_collective(const stepscope_collective* collective, stepscope_progress progress) {
  ThreadState* thread = recording_thread();
  if (thread == nullptr || collective == nullptr) return;
  const spool::CollectiveRecord record{
      .progress = progress, .ticks = thread->spool().ticks(), .sequence = collective->sequence};
  thread->write(record, Tail{*collective}.of_record());
}

void stepscope_label_collective(const stepscope_collective* collective) {
  ThreadState* thread = recording_thread();
  if (thread != nullptr && collective != nullptr) thread->label(Tail{*collective}.of_span());
}

void stepscope_report_transfer(const stepscope_collective* collective, stepscope_range from,
                               stepscope_range until) {
  ThreadState* thread = recording_thread();
  if (thread == nullptr || collective == nullptr || from.site == 0 || until.site == 0) return;
  const spool::SpanRecord record{.site = from.site,
                                 .start_ticks = from.start_ticks,
                                 .end_ticks = until.start_ticks,
                                 .is_threadless = 1};
  if (is_kept(from.site, from.start_ticks)) thread->write(record, Tail{*collective}.of_span());
}
