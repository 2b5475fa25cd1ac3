// A rank's time by the path of calls that led to it: the data of a flame graph.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

struct CallNode {
  std::string_view label;
  std::optional<trace::SiteId> site;  // None for the root, and for threads and devices.
  std::size_t parent = 0;
  std::int64_t count = 0;
  std::int64_t self_ns = 0;
  std::int64_t total_ns = 0;
  std::vector<std::size_t> children;  // Those that have any time, the most first.
};

// The first node is the root, and a parent comes before its children.
using CallTree = std::vector<CallNode>;

// Spans of one name under one path share a node, below a node for their thread. A span that
// outlasts its parent is cut there, so that no moment of a thread counts twice. GPU work hangs
// below the path of the operator that launched it. Labels must outlive the tree.
class CallTreeBuilder {
 public:
  enum class PythonFrames : std::uint8_t { shown, hidden };

  CallTreeBuilder(const LinkedRank& rank, PythonFrames frames,
                  const std::function<std::string_view(SpanIndex)>& thread_label);

  void add_host_time(const Interval& time = all_time);
  // With `device_label`, a node for its device takes the place of the launching thread's.
  void add_gpu_time(const std::function<std::string_view(GpuIndex)>& device_label = {},
                    const Interval& issued = all_time);
  CallTree finish() &&;

 private:
  struct Place {
    std::uint32_t node = 0;
    SpanIndex outer = no_span;  // The nearest span around it that is shown and still open.
    std::int64_t end_ns = 0;
  };

  bool is_hidden(SpanIndex span) const;
  std::size_t top(std::string_view label);
  std::size_t child(std::size_t parent, trace::SiteId site);
  std::size_t graft(std::size_t base, std::size_t path);

  const LinkedRank& rank_;
  PythonFrames frames_;
  CallTree tree_{{.label = "all"}};
  std::vector<Place> places_;  // By span.
  std::map<std::string_view, std::size_t> tops_;
  std::unordered_map<std::uint64_t, std::size_t> children_;  // By name and parent.
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> grafts_;
};

}  // namespace stepscope::analyzer
