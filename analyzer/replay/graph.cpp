// Walks through the moments at which the loop met anything else, in the order of their time.
#include "analyzer/replay/graph.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <queue>
#include <ranges>

#include "analyzer/link/batches.h"
#include "analyzer/link/passes.h"
#include "analyzer/replay/gpu_nodes.h"

namespace stepscope::analyzer {
namespace {

// What a wait costs when all is ready, and the most that waking from one can.
constexpr std::int64_t ready_wait_ns = 5'000;
constexpr std::int64_t longest_wakeup_ns = 300'000;
// Workers that kept the loop waiting within so many batches are taken to have been busy since.
constexpr std::size_t batches_in_flight = 16;

struct Moment {
  // In the order for moments that share a time.
  enum class Kind : std::uint8_t {
    wait_ends,
    period_ends,
    period_begins,
    wait_begins,
    collective_begins,
    work_queued
  };

  std::int64_t time_ns;
  Kind kind;
  std::uint32_t subject;
  std::uint32_t position = 0;  // For work, on the stream that is the subject.

  auto operator<=>(const Moment&) const = default;
};

// Those at which no GPU work is queued, in order.
std::vector<Moment> list_host_moments(const LinkedRank& rank) {
  std::vector<Moment> moments;
  const auto add_both = [&](const Interval& time, Moment::Kind begins, Moment::Kind ends,
                            std::uint32_t at) {
    if (time.duration_ns() <= 0) return;
    moments.push_back({time.start_ns, begins, at});
    moments.push_back({time.end_ns, ends, at});
  };
  for (std::uint32_t at = 0; at < rank.periods.size(); ++at) {
    add_both(rank.periods[at], Moment::Kind::period_begins, Moment::Kind::period_ends, at);
  }
  for (std::uint32_t at = 0; at < rank.waits.size(); ++at) {
    add_both(rank.waits[at].time, Moment::Kind::wait_begins, Moment::Kind::wait_ends, at);
  }
  for (std::uint32_t at = 0; at < rank.collectives.size(); ++at) {
    const Collective& collective = rank.collectives[at];
    if (collective.kernel != no_gpu_event) continue;
    moments.push_back({collective.time.start_ns, Moment::Kind::collective_begins, at});
  }
  std::ranges::sort(moments);
  return moments;
}

// Each stream is in order already, so its work is merged in as it is reached.
void for_each_moment(const LinkedRank& rank, auto&& visit) {
  std::priority_queue<Moment, std::vector<Moment>, std::greater<>> heads;
  const auto add_head = [&](std::uint32_t stream, std::uint32_t at) {
    const auto& work = rank.streams.all[stream].work;
    if (at < work.size()) heads.push({work[at].queued_ns, Moment::Kind::work_queued, stream, at});
  };
  const auto visit_head = [&] {
    const Moment head = heads.top();
    heads.pop();
    add_head(head.subject, head.position + 1);
    visit(head);
  };
  for (std::uint32_t stream = 0; stream < rank.streams.all.size(); ++stream) add_head(stream, 0);
  for (const Moment& moment : list_host_moments(rank)) {
    while (!heads.empty() && heads.top() < moment) visit_head();
    visit(moment);
  }
  while (!heads.empty()) visit_head();
}

// Only a step's marker shows that the host was still at work after its last span.
std::int64_t end_of_host(const LinkedRank& rank) {
  if (!rank.has_gpu_work() || !rank.events.steps.empty())
    return std::numeric_limits<std::int64_t>::max();
  std::int64_t end_ns = extent_of(rank.events).start_ns;
  for (const trace::Span& span : rank.events.spans) end_ns = std::max(end_ns, span.end_ns());
  return end_ns;
}

class GraphBuilder {
 public:
  explicit GraphBuilder(const LinkedRank& rank)
      : rank_{rank},
        host_end_ns_{end_of_host(rank)},
        gpu_{rank, graph_},
        collective_ends_(rank.collectives.size(), Graph::origin) {
    graph_.periods.resize(rank.periods.size());
  }

  Graph build() && {
    // Each of these makes about three nodes, as a kernel does with its launch, start and end.
    const std::size_t subjects = rank_.work_by_issue.size() + rank_.collectives.size() +
                                 rank_.waits.size() + rank_.periods.size();
    graph_.reserve(4 * subjects + 1, 6 * subjects);
    for_each_moment(rank_, [this](const Moment& moment) {
      const auto [time_ns, kind, subject, position] = moment;
      switch (kind) {
        case Moment::Kind::wait_ends: end_wait(subject); break;
        case Moment::Kind::period_ends: graph_.periods[subject].end = mark(time_ns); break;
        case Moment::Kind::period_begins:
          if (rank_.undetailed.contains(time_ns - 1))
            gpu_.add_backlog(loop_at(time_ns).from, time_ns);
          graph_.periods[subject].begin = mark(time_ns);
          break;
        case Moment::Kind::wait_begins:
          loop_at(time_ns);
          is_waiting_ = true;
          break;
        case Moment::Kind::collective_begins: add_host_collective(subject); break;
        case Moment::Kind::work_queued:
          gpu_.add(subject, rank_.streams.all[subject].work[position], loop_at(time_ns).from);
          break;
      }
    });
    return std::move(graph_);
  }

 private:
  // An edge from where the loop was then. What begins while it waits follows from its last work.
  Edge loop_at(std::int64_t time_ns) {
    time_ns = std::min(time_ns, host_end_ns_);
    const std::int64_t since_ns = time_ns - graph_.measured_ns(loop_);
    if (is_waiting_) return {loop_, std::min(since_ns, longest_wakeup_ns)};
    if (since_ns > 0 || loop_ == Graph::origin) {
      const Edge work{loop_, since_ns, Edge::Kind::host_work};
      loop_ = graph_.add_node(time_ns, {&work, 1});
    }
    return {loop_};
  }

  NodeIndex mark(std::int64_t time_ns) {
    time_ns = std::min(time_ns, host_end_ns_);
    std::vector<Edge> edges{loop_at(time_ns)};
    for (const NodeIndex end : gpu_.stream_ends()) {
      edges.emplace_back(end);
      time_ns = std::max(time_ns, graph_.measured_ns(end));
    }
    return graph_.add_node(time_ns, edges);
  }

  void add_host_collective(std::size_t index) {
    const Collective& collective = rank_.collectives[index];
    std::vector<Edge> edges{loop_at(collective.time.start_ns)};
    NodeIndex& previous = last_on_thread_[rank_.events.spans[collective.span].thread];
    // A library's thread runs one after the other. The loop may have several under way.
    if (previous != Graph::origin && !rank_.is_in_loop(rank_.events.spans[collective.span]))
      edges.push_back(wakeup(previous, collective.time.start_ns));
    const Edge run{graph_.add_node(collective.time.start_ns, edges), collective.time.duration_ns(),
                   Edge::Kind::collective, static_cast<std::uint32_t>(index)};
    previous = collective_ends_[index] = graph_.add_node(collective.time.end_ns, {&run, 1});
  }

  Edge wakeup(NodeIndex from, std::int64_t time_ns) const {
    const std::int64_t gap_ns = time_ns - graph_.measured_ns(from);
    return {from, gap_ns <= longest_wakeup_ns ? gap_ns : ready_wait_ns};
  }

  void end_wait(std::size_t index) {
    const Wait& wait = rank_.waits[index];
    std::vector<Edge> edges;
    if (wait.what == Wait::For::batch) {
      if (const auto edge = next_batch(index)) edges.push_back(*edge);
    } else if (wait.what == Wait::For::collective) {
      edges.push_back(wakeup(collective_ends_[wait.collective], wait.time.end_ns));
    } else {
      edges = gpu_waits(index);
    }
    std::erase_if(edges, [](const Edge& edge) { return edge.from == Graph::origin; });

    // What is left of the call once the last thing that it needed was there is its own work.
    std::int64_t own_ns = wait.time.duration_ns();
    if (wait.blocked && !edges.empty()) own_ns = std::min(own_ns, ready_wait_ns);
    if (!wait.blocked && wait.what != Wait::For::batch) {
      for (Edge& edge : edges) edge.delay_ns = std::min(edge.delay_ns, ready_wait_ns);
    }
    edges.emplace_back(loop_, own_ns, Edge::Kind::host_work);
    loop_ = graph_.add_node(wait.time.end_ns, edges);
    is_waiting_ = false;
    if (wait.what == Wait::For::batch) batches_.emplace_back(loop_, wait.blocked);
  }

  // The time after the last of the work had ended is the call's own, however long.
  std::vector<Edge> gpu_waits(std::size_t index) const {
    const Wait& wait = rank_.waits[index];
    std::vector<Edge> edges;
    std::int64_t ready_ns = 0;
    for (const GpuIndex event : wait.gpu_work) {
      edges.emplace_back(gpu_.end_of(event), 0, Edge::Kind::gpu_wait,
                         static_cast<std::uint32_t>(index));
      ready_ns = std::max(ready_ns, rank_.events.gpu[event].end_ns());
    }
    for (Edge& edge : edges) edge.delay_ns = wait.time.end_ns - ready_ns;
    return edges;
  }

  // The workers are outside the graph. A late batch is ready a fixed time after an earlier one was
  // taken, so a faster loop only waits longer for it. A ready one comes at the workers' pace, if
  // that is known.
  std::optional<Edge> next_batch(std::size_t index) {
    if (batches_.size() > batches_in_flight) batches_.pop_front();
    if (batches_.empty()) return std::nullopt;
    if (!worker_pace_ns_) worker_pace_ns_ = find_batches(rank_).pace_ns();
    if (!rank_.waits[index].blocked) {
      const NodeIndex last = batches_.back().first;
      if (*worker_pace_ns_ == 0) return std::nullopt;
      return Edge{
          last,
          std::min(*worker_pace_ns_, rank_.waits[index].time.end_ns - graph_.measured_ns(last)),
          Edge::Kind::next_batch, static_cast<std::uint32_t>(index)};
    }
    const auto newest_first = batches_ | std::views::reverse;
    const auto late =
        std::ranges::find_if(newest_first, [](const auto& batch) { return batch.second; });
    NodeIndex from = late != newest_first.end() ? late->first : batches_.back().first;
    // Workers with time to spare were not busy all the while since.
    const std::int64_t making_ns = *worker_pace_ns_ * (late - newest_first.begin() + 1);
    if (making_ns > 0 && 2 * making_ns < rank_.waits[index].time.end_ns - graph_.measured_ns(from))
      from = batches_.back().first;
    // Workers that had a long pause of the loop's to catch up were not busy all that time.
    const Interval& wait = rank_.waits[index].time;
    for (const Pauses* pauses :
         {&rank_.pauses.collections, &rank_.pauses.checkpoints, &rank_.pauses.evaluations}) {
      if (pauses->time.overlap_ns({graph_.measured_ns(from), wait.start_ns}) > wait.duration_ns())
        return std::nullopt;
    }
    return Edge{from, rank_.waits[index].time.end_ns - graph_.measured_ns(from),
                Edge::Kind::next_batch, static_cast<std::uint32_t>(index)};
  }

  const LinkedRank& rank_;
  std::int64_t host_end_ns_;
  Graph graph_;
  GpuNodes gpu_;
  NodeIndex loop_ = Graph::origin;
  bool is_waiting_ = false;
  std::vector<NodeIndex> collective_ends_;
  std::map<trace::ThreadId, NodeIndex> last_on_thread_;
  std::optional<std::int64_t> worker_pace_ns_;
  std::deque<std::pair<NodeIndex, bool>> batches_;  // When each was taken, and whether it was late.
};

}  // namespace

Graph build_graph(const LinkedRank& rank) { return GraphBuilder{rank}.build(); }

}  // namespace stepscope::analyzer
