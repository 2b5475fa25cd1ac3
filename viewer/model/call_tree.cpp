#include "viewer/model/call_tree.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

namespace stepscope::viewer {
namespace {

class Builder {
 public:
  Builder(const Document& document, std::size_t rank)
      : document_{document}, rank_{document.ranks[rank]}, tree_{{.label = "all"}} {
    const analyzer::LinkedRank& linked = rank_.linked;
    node_of_span_.reserve(linked.events.spans.size());
    for (analyzer::SpanIndex at = 0; at < linked.events.spans.size(); ++at) {
      const trace::Span& span = linked.events.spans[at];
      const analyzer::SpanIndex outer = linked.nesting.parent[at];
      const std::uint32_t parent = outer == analyzer::no_span ? thread(at) : node_of_span_[outer];
      node_of_span_.push_back(is_frame(span) ? parent : child(parent, span.site));
    }
  }

  void add_host_time() {
    for (std::size_t at = 0; at < node_of_span_.size(); ++at) {
      const trace::Span& span = rank_.linked.events.spans[at];
      if (!is_frame(span)) add(node_of_span_[at], span.duration_ns);
    }
  }

  void add_gpu_time() {
    for (const analyzer::GpuIndex at : rank_.linked.work_by_issue) {
      const trace::GpuEvent& work = rank_.linked.events.gpu[at];
      const analyzer::SpanIndex op = rank_.linked.launches[at].op;
      add(child(op == analyzer::no_span ? 0 : node_of_span_[op], work.site), work.duration_ns);
    }
  }

  CallTree finish() && {
    std::vector<std::int64_t> inner_ns(tree_.size());
    for (std::size_t at = tree_.size(); at-- > 0;) {
      CallNode& node = tree_[at];
      node.total_ns = std::max(node.total_ns, inner_ns[at]);
      std::ranges::stable_sort(node.children, std::ranges::greater{},
                               [this](std::size_t each) { return tree_[each].total_ns; });
      if (at == 0 || node.total_ns == 0) continue;
      inner_ns[node.parent] += node.total_ns;
      tree_[node.parent].children.push_back(at);
    }
    return std::move(tree_);
  }

 private:
  bool is_frame(const trace::Span& span) const {
    return rank_.linked.site(span).kind == trace::Kind::frame;
  }

  void add(std::size_t node, std::int64_t ns) {
    ++tree_[node].count;
    tree_[node].total_ns += ns;
  }

  std::uint32_t thread(analyzer::SpanIndex span) {
    const trace::ThreadId id = rank_.linked.events.spans[span].thread;
    const auto [entry, is_new] = threads_.try_emplace(id, tree_.size());
    if (is_new) {
      const Tracks& tracks = *rank_.tracks;
      tree_.push_back({.label = tracks.all[tracks.track_of(EventType::span, span)].name});
    }
    return entry->second;
  }

  std::uint32_t child(std::uint32_t parent, trace::SiteId site) {
    const auto name = static_cast<std::uint64_t>(document_.model.catalog[site].name);
    const auto [entry, is_new] = children_.try_emplace(name << 32U | parent, tree_.size());
    if (is_new) tree_.push_back({document_.look_of(site).label, site, parent});
    return entry->second;
  }

  const Document& document_;
  const RankView& rank_;
  CallTree tree_;
  std::vector<std::uint32_t> node_of_span_;
  std::unordered_map<trace::ThreadId, std::uint32_t> threads_;
  std::unordered_map<std::uint64_t, std::uint32_t> children_;  // By name and parent.
};

}  // namespace

CallTree host_call_tree(const Document& document, std::size_t rank) {
  Builder builder{document, rank};
  builder.add_host_time();
  return std::move(builder).finish();
}

CallTree gpu_call_tree(const Document& document, std::size_t rank) {
  Builder builder{document, rank};
  builder.add_gpu_time();
  return std::move(builder).finish();
}

}  // namespace stepscope::viewer
