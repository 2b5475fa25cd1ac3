// A rank's time by the path of calls that led to it: the data of a flame graph.
#pragma once

#include <string_view>
#include <vector>

#include "viewer/model/document.h"

namespace stepscope::viewer {

struct CallNode {
  std::string_view label;
  std::optional<trace::SiteId> site;  // None for the root and for threads.
  std::size_t parent = 0;
  std::int64_t count = 0;
  std::int64_t total_ns = 0;          // Never less than that of its children.
  std::vector<std::size_t> children;  // The most time first.
};

// The first node is the root, and a parent comes before its children. Python frames are left out.
using CallTree = std::vector<CallNode>;

CallTree host_call_tree(const Document& document, std::size_t rank);
// The leaves are kernels and copies, under the spans that launched them.
CallTree gpu_call_tree(const Document& document, std::size_t rank);

}  // namespace stepscope::viewer
