#include "analyzer/replay/skeleton.h"

#include <algorithm>
#include <array>
#include <deque>
#include <limits>
#include <map>

#include "analyzer/replay/edited_delays.h"

namespace stepscope::analyzer {
namespace {

using Bound = Skeleton::Bound;
constexpr std::int64_t never = std::numeric_limits<std::int64_t>::min() / 2;

// A node may follow from every collective before it. Only the few that bind it most tightly on this
// rank alone are kept, so the replay of one rank is exact, and that of a job nearly so.
class Bounds {
 public:
  static Bounds after(std::uint32_t collective) {
    Bounds bounds;
    bounds.add({collective, 0}, {});
    return bounds;
  }

  void add(const Bound& bound, std::span<const std::int64_t> ends_ns) {
    if (bound.collective == Bound::origin) {
      origin_ns_ = std::max(origin_ns_, bound.after_ns);
      return;
    }
    const std::span kept = std::span{bounds_}.first(count_);
    const auto same = std::ranges::find(kept, bound.collective, &Bound::collective);
    if (same != kept.end()) {
      same->after_ns = std::max(same->after_ns, bound.after_ns);
    } else if (count_ < bounds_.size()) {
      bounds_[count_++] = bound;
    } else {
      const auto time_ns = [&](const Bound& each) {
        return ends_ns[each.collective] + each.after_ns;
      };
      Bound& loosest = *std::ranges::min_element(kept, {}, time_ns);
      if (time_ns(bound) > time_ns(loosest)) loosest = bound;
    }
  }

  void for_each(auto&& visit) const {
    if (origin_ns_ != never) visit(Bound{Bound::origin, origin_ns_});
    std::for_each_n(bounds_.begin(), count_, visit);
  }

  Skeleton::Moment moment() const {
    Skeleton::Moment all;
    all.reserve(count_ + 1);
    for_each([&](const Bound& bound) { all.push_back(bound); });
    return all;
  }

  std::int64_t time_ns(std::span<const std::int64_t> ends_ns) const {
    std::int64_t latest_ns = origin_ns_;
    for (const Bound& bound : std::span{bounds_}.first(count_)) {
      latest_ns = std::max(latest_ns, ends_ns[bound.collective] + bound.after_ns);
    }
    return latest_ns;
  }

 private:
  std::int64_t origin_ns_ = never;
  std::size_t count_ = 0;
  std::array<Bound, 4> bounds_;
};

// Most nodes have one edge, and share the bounds of its source.
struct Shifted {
  std::uint32_t bounds = 0;
  std::int64_t by_ns = 0;
};

// Edges seldom reach far back, so a block of nodes is dropped once no later edge comes from it.
class ShiftedByNode {
 public:
  explicit ShiftedByNode(const Graph& graph) : last_uses_(graph.size() / block_size + 1) {
    for (NodeIndex node = 0; node < graph.size(); ++node) {
      for (const Edge& edge : graph.edges_to(node)) last_uses_[edge.from / block_size] = node;
    }
    add({});
  }

  const Shifted& operator[](NodeIndex node) const {
    return blocks_[node / block_size][node % block_size];
  }

  // That of the next node.
  void add(const Shifted& shifted) {
    if (size_ % block_size == 0) {
      for (std::size_t at = 0; at < blocks_.size(); ++at) {
        if (last_uses_[at] < size_) blocks_[at] = std::vector<Shifted>{};
      }
      blocks_.emplace_back();
    }
    blocks_.back().push_back(shifted);
    ++size_;
  }

 private:
  static constexpr NodeIndex block_size = 16384;

  std::vector<NodeIndex> last_uses_;
  std::vector<std::vector<Shifted>> blocks_;
  NodeIndex size_ = 0;
};

class Reduction {
 public:
  Reduction(const LinkedRank& rank, const Graph& graph, const Edit& edit)
      : graph_{graph},
        delays_{rank, graph, edit},
        nodes_{graph},
        ends_ns_(rank.collectives.size()) {
    skeleton_.collectives.resize(rank.collectives.size());
    skeleton_.has_free_collectives = edit.has_free_collectives;
    distinct_.emplace_back().add({}, {});
  }

  Skeleton run() && {
    std::map<NodeIndex, Shifted> marks{{Graph::origin, {}}};
    for (const auto& [begin, end] : graph_.periods) marks.insert({{begin, {}}, {end, {}}});
    auto next_mark = std::next(marks.begin());
    for (NodeIndex node = 1; node < graph_.size(); ++node) {
      const std::span<const Edge> edges = graph_.edges_to(node);
      const bool is_exchange = edges.size() == 1 && edges.front().kind == Edge::Kind::collective;
      nodes_.add(is_exchange ? cut_at(edges.front(), node) : join(edges, node));
      if (next_mark != marks.end() && next_mark->first == node)
        (next_mark++)->second = nodes_[node];
    }
    for (const auto& [begin, end] : graph_.periods) {
      skeleton_.periods.push_back({expand(marks[begin]).moment(), expand(marks[end]).moment()});
    }
    return std::move(skeleton_);
  }

 private:
  void merge(const Shifted& source, Bounds& into) const {
    distinct_[source.bounds].for_each([&](const Bound& bound) {
      into.add({bound.collective, bound.after_ns + source.by_ns}, ends_ns_);
    });
  }

  Bounds expand(const Shifted& source) const {
    Bounds bounds;
    merge(source, bounds);
    return bounds;
  }

  Shifted keep(const Bounds& bounds) {
    distinct_.push_back(bounds);
    return {static_cast<std::uint32_t>(distinct_.size() - 1)};
  }

  Shifted cut_at(const Edge& exchange, NodeIndex end) {
    // With no arrival and nothing that follows from it, it holds up no rank.
    if (delays_.drops(exchange.subject)) {
      skeleton_.collectives[exchange.subject].keeps = 0;
      return nodes_[exchange.from];
    }
    const Bounds arrival = expand(nodes_[exchange.from]);
    ends_ns_[exchange.subject] = arrival.time_ns(ends_ns_) + *delays_.delay_ns(exchange, end);
    skeleton_.collectives[exchange.subject] = {arrival.moment(),
                                               delays_.share_kept(exchange.subject)};
    return keep(Bounds::after(exchange.subject));
  }

  Shifted join(std::span<const Edge> edges, NodeIndex node) {
    sources_.clear();
    for (const Edge& edge : edges) {
      const std::optional<std::int64_t> delay_ns = delays_.delay_ns(edge, node);
      if (delay_ns)
        sources_.push_back({nodes_[edge.from].bounds, nodes_[edge.from].by_ns + *delay_ns});
    }
    if (sources_.empty()) return {};
    const auto shares_bounds = [&](const Shifted& each) {
      return each.bounds == sources_.front().bounds;
    };
    if (std::ranges::all_of(sources_, shares_bounds))
      return std::ranges::max(sources_, {}, &Shifted::by_ns);
    Bounds bounds;
    for (const Shifted& source : sources_) merge(source, bounds);
    return keep(bounds);
  }

  const Graph& graph_;
  EditedDelays delays_;
  Skeleton skeleton_;
  ShiftedByNode nodes_;
  std::deque<Bounds> distinct_;
  std::vector<std::int64_t> ends_ns_;  // Of the collectives, were this the only rank.
  std::vector<Shifted> sources_;
};

}  // namespace

Skeleton reduce(const LinkedRank& rank, const Graph& graph, const Edit& edit) {
  return Reduction{rank, graph, edit}.run();
}

}  // namespace stepscope::analyzer
