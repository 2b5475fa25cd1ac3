// The delays of a graph's edges under an edit.
#pragma once

#include <optional>
#include <vector>

#include "analyzer/replay/edit.h"
#include "analyzer/replay/graph.h"

namespace stepscope::analyzer {

class EditedDelays {
 public:
  EditedDelays(const LinkedRank& rank, const Graph& graph, const Edit& edit);

  // Nothing if the edit removes the edge.
  std::optional<std::int64_t> delay_ns(const Edge& edge, NodeIndex to) const;
  double share_kept(std::size_t collective) const;
  bool drops(std::size_t collective) const { return !dropped_.empty() && dropped_[collective]; }

 private:
  // From `time_ns` to the next piece, the loop's work keeps this share of its time.
  struct Piece {
    std::int64_t time_ns;
    double keeps;
    double saved_before_ns;
    double profiler_ns;        // The profiler's cost before it,
    double profiler_saved_ns;  // and the part of that which is in `saved_before_ns`.

    double saved_until(std::int64_t end_ns) const {
      return saved_before_ns + (1 - keeps) * static_cast<double>(end_ns - time_ns);
    }
    double profiler_saved_until(double cost_ns) const {
      return profiler_saved_ns + (1 - keeps) * (cost_ns - profiler_ns);
    }
  };

  void flatten(std::span<const Edit::HostChange> changes);
  bool ends_dropped_collective(NodeIndex node) const;
  double gpu_share_kept(GpuIndex event) const;
  double saved_before(std::int64_t time_ns) const;
  double profiler_kept_before(std::int64_t time_ns) const;
  double saved_in(const Interval& time) const;

  const LinkedRank& rank_;
  const Graph& graph_;
  bool has_free_collectives_;
  std::vector<Piece> pieces_;
  std::vector<float> gpu_keeps_;  // Empty if the edit changes none.
  std::vector<double> collective_keeps_;
  std::vector<bool> dropped_;  // By collective. Empty if the edit drops none.
  std::vector<SpanIndex> unblocked_calls_;
};

}  // namespace stepscope::analyzer
