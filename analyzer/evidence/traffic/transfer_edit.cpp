#include "analyzer/evidence/traffic/transfer_edit.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "analyzer/units.h"
#include "base/statistics.h"

namespace stepscope::analyzer {

void TransferEdit::drop(const Transfer& transfer) {
  edit_.dropped_collectives.push_back(transfer.collective);
  if (transfer.is_steady) gain_ns_ += transfer.exposed_ns;
  if (transfer.issuer == no_span) return;
  edit_.scale_host(interval_of(rank_->events.spans[transfer.issuer]), 0);
  issuers_.emplace_back(transfer.collective, transfer.issuer);
}

void TransferEdit::shorten(const Transfer& transfer, double keeps) {
  const GpuIndex kernel = rank_->collectives[transfer.collective].kernel;
  if (kernel == no_gpu_event) {
    edit_.host_collectives.push_back({transfer.collective, keeps});
  } else {
    edit_.scale_gpu(kernel, keeps);
  }
  if (transfer.is_steady)
    gain_ns_ += std::llround((1 - keeps) * static_cast<double>(transfer.exposed_ns));
}

void TransferEdit::scale(SpanIndex span, double keeps) {
  const Interval time = interval_of(rank_->events.spans[span]);
  edit_.scale_host(time, keeps);
  std::int64_t work_ns = 0;
  if (!rank_->has_gpu_work())
    work_ns = time.duration_ns() - rank_->activity[Part::communication].overlap_ns(time);
  for (const GpuIndex at : rank_->work_launched_by(span)) {
    if (rank_->site(rank_->events.gpu[at]).role == trace::Role::collective) continue;
    edit_.scale_gpu(at, keeps);
    work_ns += rank_->events.gpu[at].duration_ns;
  }
  if (rank_->steady.contains(time.start_ns))
    gain_ns_ += std::llround((1 - keeps) * static_cast<double>(work_ns));
}

// Until a library's thread has taken a collective up, the loop's wait for it counts as work.
void TransferEdit::add_handovers() {
  std::ranges::sort(issuers_);
  for (const Wait& wait : rank_->waits) {
    if (wait.what != Wait::For::collective) continue;
    const auto dropped =
        std::ranges::lower_bound(issuers_, std::pair{wait.collective, SpanIndex{}});
    if (dropped == issuers_.end() || dropped->first != wait.collective) continue;
    const Interval handover{rank_->events.spans[dropped->second].end_ns(), wait.time.start_ns};
    if (handover.duration_ns() > 0 &&
        std::ranges::none_of(rank_->spans_in(handover), [this](SpanIndex span) {
          return rank_->is_in_loop(rank_->events.spans[span]);
        })) {
      edit_.scale_host(handover, 0);
    }
  }
}

// On a CPU, a transfer takes cores and bandwidth from the operators beside it. Without it, they
// last as long as their like do elsewhere.
void TransferEdit::add_freed_cores() {
  constexpr std::int64_t shortest_ns = 50'000;
  constexpr std::size_t fewest_undisturbed = 3;
  std::vector<Interval> times;
  times.reserve(rank_->collectives.size());
  for (const Collective& each : rank_->collectives) times.push_back(each.time);
  const Coverage any{times};
  times.clear();
  for (const std::size_t at : edit_.dropped_collectives)
    times.push_back(rank_->collectives[at].time);
  const Coverage dropped{std::move(times)};

  struct Calls {
    std::vector<std::int64_t> all_ns, undisturbed_ns;
    std::vector<Interval> freed;
  };
  std::map<std::pair<trace::SiteId, trace::TextId>, Calls> by_kind;
  for (const trace::Span& span : rank_->events.spans) {
    const trace::Site& site = rank_->site(span);
    const trace::TextId shapes = rank_->catalog[span.arguments].shapes;
    if (span.duration_ns < shortest_ns || site.kind != trace::Kind::op ||
        site.role == trace::Role::none || shapes == trace::TextId{} || !rank_->is_in_loop(span))
      continue;
    Calls& calls = by_kind[{span.site, shapes}];
    calls.all_ns.push_back(span.duration_ns);
    if (!any.overlaps(interval_of(span))) calls.undisturbed_ns.push_back(span.duration_ns);
    if (dropped.overlaps(interval_of(span))) calls.freed.push_back(interval_of(span));
  }
  for (auto& [kind, calls] : by_kind) {
    const std::int64_t usual_ns = calls.undisturbed_ns.size() >= fewest_undisturbed
                                      ? lower_median(std::move(calls.undisturbed_ns))
                                      : quantile(std::move(calls.all_ns), 0.15);
    for (const Interval& time : calls.freed) {
      if (time.duration_ns() > usual_ns)
        edit_.scale_host(time, share_of(usual_ns, time.duration_ns()));
    }
  }
}

Edit TransferEdit::finish() && {
  if (!rank_->has_gpu_work() && !edit_.dropped_collectives.empty()) {
    add_handovers();
    add_freed_cores();
  }
  return std::move(edit_);
}

}  // namespace stepscope::analyzer
