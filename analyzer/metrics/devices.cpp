#include <map>

#include "analyzer/link/steps/capture_windows.h"
#include "analyzer/link/steps/named_ranges.h"
#include "analyzer/metrics/metrics.h"

namespace stepscope::analyzer {
namespace {

struct Work {
  std::string_view device_name;
  Coverage all;
  Coverage communication;
  Coverage other_kernels;
};

std::int64_t uncaptured_ns(const Coverage& work, const Coverage& windows) {
  if (work.parts().empty() || windows.parts().size() < 2) return 0;
  const Interval span{work.parts().front().start_ns, work.parts().back().end_ns};
  return span.duration_ns() - (windows | work).overlap_ns(span);
}

// The GPU may do the work of steps without detail long after the host has left them.
Coverage unseen_time(const LinkedRank& rank) {
  std::vector<Interval> late;
  for (std::size_t at = 0; at < rank.steps.size(); ++at) {
    const std::int64_t start_ns = rank.steps[at].start_ns;
    const std::int64_t reached_ns = rank.step_facts[at].paced.start_ns;
    if (rank.steps[at].has_detail && reached_ns > start_ns &&
        rank.undetailed.contains(start_ns - 1))
      late.push_back({start_ns, reached_ns});
  }
  return ((rank.undetailed - rank.paced) | Coverage{std::move(late)}) | rank.gpu_unknown;
}

}  // namespace

std::vector<DeviceUse> device_use(const LinkedRank& rank) {
  // By index: two processes or files of one rank describe the same GPU separately.
  std::map<std::int64_t, Work> devices;
  const Coverage outside = outside_ranges(rank);
  for (const std::size_t index : rank.selected_gpu_events()) {
    const trace::GpuEvent& event = rank.events.gpu[index];
    const trace::Site& site = rank.site(event);
    if (!trace::is_gpu_work(site.kind) || outside.contains(rank.launches[index].issued_ns))
      continue;

    const trace::Device& device = rank.catalog.devices[event.device];
    Work& work = devices[device.index];
    if (work.device_name.empty()) work.device_name = device.name;
    work.all.add(interval_of(event));
    if (site.kind == trace::Kind::kernel || site.kind == trace::Kind::graph) {
      Coverage& kernels =
          site.role == trace::Role::collective ? work.communication : work.other_kernels;
      kernels.add(interval_of(event));
    }
  }

  const Coverage windows = Coverage{capture_windows(rank)} - unseen_time(rank) - outside;
  std::vector<DeviceUse> uses;
  for (const auto& [id, work] : devices) {
    const std::int64_t communication_ns = work.communication.total_ns();
    uses.push_back({
        .id = id,
        .name = std::string{work.device_name},
        .span_ns = work.all.span_ns(),
        .uncaptured_ns = uncaptured_ns(work.all, windows),
        .busy_ns = work.all.total_ns(),
        .communication_ns = communication_ns,
        .exposed_communication_ns =
            communication_ns - work.communication.overlap_ns(work.other_kernels),
    });
  }
  return uses;
}

}  // namespace stepscope::analyzer
