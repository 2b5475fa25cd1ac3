#include "analyzer/rules/operators/unused_passes.h"

#include <algorithm>
#include <set>
#include <utility>

#include "analyzer/link/operator_costs.h"
#include "analyzer/link/steps/updates.h"
#include "dialects/pytorch/habits.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;
using trace::Role;

// Of a step's heavy work. Less is a head or a metric whose result the loss does not use.
constexpr double least_part_of_a_step = 0.2;

bool weighs(const LinkedRank& rank, const trace::Span& span) {
  return is_matrix_work(rank.site(span).role) || pytorch::is_compiled_function(rank.name(span));
}

// torch.profiler tells an operator the number of the next node, so it has made one only if the next
// operator is told a higher number.
std::vector<SpanIndex> list_nodes(const LinkedRank& rank) {
  std::vector<SpanIndex> nodes;
  for (const SpanIndex at : rank.selected_spans()) {
    const trace::Span& span = rank.events.spans[at];
    if (span.sequence == trace::absent || rank.site(span).kind != Kind::op ||
        !rank.is_in_loop(span))
      continue;
    const Phase phase = rank.attribution.of(at).phase;
    if (phase == Phase::backward || phase == Phase::data) continue;
    if (!nodes.empty() && rank.events.spans[nodes.back()].sequence == span.sequence)
      nodes.pop_back();
    nodes.push_back(at);
  }
  return nodes;
}

class PassFinder {
 public:
  explicit PassFinder(const LinkedRank& rank) : rank_{rank} {
    for (const trace::Span& span : rank.events.spans) {
      const trace::Site& site = rank.site(span);
      passes_.trains |= site.kind == Kind::backward || site.role == Role::backward_pass ||
                        site.role == Role::optimizer_step;
      if (site.kind == Kind::backward && span.sequence != trace::absent)
        differentiated_.push_back(span.sequence);
    }
    std::ranges::sort(differentiated_);
    passes_.lacks_links = passes_.trains && differentiated_.empty();
  }

  ForwardPasses find() && {
    if (passes_.lacks_links) return std::move(passes_);
    const std::vector<SpanIndex> nodes = list_nodes(rank_);
    const std::vector<trace::Span>& spans = rank_.events.spans;
    // Nothing tells whether the last one made a node.
    for (std::size_t at = 0; at + 1 < nodes.size(); ++at)
      add(nodes[at], spans[nodes[at + 1]].start_ns < spans[nodes[at]].end_ns());
    close();
    if (passes_.unused.empty() || !passes_.trains) return std::move(passes_);

    updates_ = find_updates(rank_, rank_.window);
    std::set<std::pair<trace::TextId, std::uint64_t>> optimizers;
    // The first update also makes the optimizer's state, and so differs from all others.
    for (const Update& update : updates_) {
      if (rank_.steady.contains(update.time.start_ns))
        optimizers.emplace(update.optimizer, update.contents);
    }
    optimizers_ = std::clamp<std::ptrdiff_t>(std::ssize(optimizers), 1, 3);
    std::erase_if(passes_.unused, [this](const UnusedPass& pass) { return !is_fault(pass); });
    return std::move(passes_);
  }

 private:
  void add(SpanIndex node, bool has_inner_node) {
    const trace::Span& span = rank_.events.spans[node];
    const bool is_heavy = weighs(rank_, span);
    if (std::ranges::binary_search(differentiated_, span.sequence)) {
      close();
      passes_.used_nodes.push_back(node);
      used_heavy_nodes_ += is_heavy;
      return;
    }
    // A recording also numbers an operator that only calls those that make the nodes.
    if (has_inner_node) return;
    if (!open_.nodes.empty() && is_parted({open_.time.end_ns, span.start_ns})) close();
    if (open_.nodes.empty()) open_.time.start_ns = span.start_ns;
    open_.time.end_ns = std::max(open_.time.end_ns, span.end_ns());
    open_.nodes.push_back(node);
    open_.heavy_nodes += is_heavy;
  }

  // By steps without detail, or by the start of a step.
  bool is_parted(const Interval& gap) const {
    const auto next =
        std::ranges::upper_bound(rank_.steps, gap.start_ns, {}, &trace::Step::start_ns);
    return next != rank_.steps.end() && next->start_ns <= gap.end_ns;
  }

  void close() {
    UnusedPass pass = std::exchange(open_, {});
    const bool is_warmup = !rank_.periods.empty() &&
                           pass.time.end_ns < rank_.periods.front().start_ns &&
                           !rank_.undetailed.overlaps({0, pass.time.start_ns});
    if (pass.heavy_nodes > 0 && !is_warmup) passes_.unused.push_back(std::move(pass));
  }

  bool is_fault(const UnusedPass& pass) const {
    const auto count = static_cast<double>(pass.heavy_nodes);
    const std::size_t rounds = std::max({updates_.size(), rank_.periods.size(), std::size_t{1}});
    const double usual = static_cast<double>(used_heavy_nodes_) / static_cast<double>(rounds);
    if (count < least_part_of_a_step * usual) return false;
    // No backward pass of this job has used half as much.
    if (!updates_.empty() && usual > 0 && count > 2 * usual) return true;

    Interval later{pass.time.end_ns, end_of_time_ns};
    if (const Interval* gap = rank_.undetailed.find(later)) later.end_ns = gap->start_ns;
    if (updates_.empty()) {
      return !passes_.used_nodes.empty() && passes_.used_nodes.back() > pass.nodes.back() &&
             !rank_.undetailed.overlaps(later);
    }
    const auto first_from = [this](std::int64_t time_ns) {
      return std::ranges::partition_point(
          updates_, [&](const Update& update) { return update.time.end_ns <= time_ns; });
    };
    return first_from(later.end_ns) - first_from(later.start_ns) >= optimizers_;
  }

  const LinkedRank& rank_;
  std::vector<std::int64_t> differentiated_;
  std::vector<Update> updates_;
  std::ptrdiff_t optimizers_ = 1;
  std::int64_t used_heavy_nodes_ = 0;
  UnusedPass open_;
  ForwardPasses passes_;
};

}  // namespace

ForwardPasses find_forward_passes(const LinkedRank& rank) { return PassFinder{rank}.find(); }

}  // namespace stepscope::analyzer
