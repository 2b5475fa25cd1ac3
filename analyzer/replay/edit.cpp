#include "analyzer/replay/edit.h"

namespace stepscope::analyzer {

void Edit::scale_span(const LinkedRank& rank, SpanIndex span, double keeps) {
  const trace::Span& event = rank.events.spans[span];
  if (rank.is_in_loop(event)) scale_host(interval_of(event), keeps);
  for (const GpuIndex at : rank.work_launched_by(span)) scale_gpu(at, keeps);
}

void Edit::set_lever(Lever lever) {
  for (HostChange& change : host) change.lever = lever;
  for (GpuChange& change : gpu) change.lever = lever;
}

void Edit::add(const Edit& other) {
  host.insert(host.end(), other.host.begin(), other.host.end());
  gpu.insert(gpu.end(), other.gpu.begin(), other.gpu.end());
  host_collectives.insert(host_collectives.end(), other.host_collectives.begin(),
                          other.host_collectives.end());
  dropped_collectives.insert(dropped_collectives.end(), other.dropped_collectives.begin(),
                             other.dropped_collectives.end());
  unblocked_calls.insert(unblocked_calls.end(), other.unblocked_calls.begin(),
                         other.unblocked_calls.end());
  has_free_collectives |= other.has_free_collectives;
}

}  // namespace stepscope::analyzer
