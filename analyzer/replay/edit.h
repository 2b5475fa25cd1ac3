// A change to what was measured, for the replay to work out the effect of.
#pragma once

#include <vector>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

// How a fix makes work shorter. Two that pull the same lever are rivals, and the better one holds.
// The gains of different levers multiply: half of the work in half of the bits takes a quarter.
enum class Lever : std::uint8_t { method, amount, precision, machine };
constexpr std::size_t lever_count = 4;

// `keeps` is the share of its time that something still takes: 0.5 halves it and 0 removes it.
struct Edit {
  struct HostChange {
    Interval time;
    double keeps;
    Lever lever = Lever::method;
  };
  struct GpuChange {
    GpuIndex event;
    double keeps;
    Lever lever = Lever::method;
  };
  struct CollectiveChange {
    std::size_t collective;  // In LinkedRank::collectives.
    double keeps;
  };

  // The loop's own work in that time, and its waits for batches. Its other waits follow from what
  // they wait for.
  void scale_host(const Interval& time, double keeps) { host.push_back({time, keeps}); }
  void scale_gpu(GpuIndex event, double keeps) { gpu.push_back({event, keeps}); }
  // A span's time on the host, and all that it launched.
  void scale_span(const LinkedRank& rank, SpanIndex span, double keeps);
  void add(const Edit& other);
  void set_lever(Lever lever);

  std::vector<HostChange> host;
  std::vector<GpuChange> gpu;
  std::vector<CollectiveChange> host_collectives;
  // In LinkedRank::collectives. These are no longer made, so no rank waits in them.
  std::vector<std::size_t> dropped_collectives;
  std::vector<SpanIndex> unblocked_calls;  // They no longer wait for the GPU.
  bool has_free_collectives = false;       // They take no time and wait for no other rank.
};

}  // namespace stepscope::analyzer
