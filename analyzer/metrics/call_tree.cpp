#include "analyzer/metrics/call_tree.h"

#include <algorithm>
#include <ranges>

namespace stepscope::analyzer {

CallTreeBuilder::CallTreeBuilder(const LinkedRank& rank, PythonFrames frames,
                                 const std::function<std::string_view(SpanIndex)>& thread_label)
    : rank_{rank}, frames_{frames} {
  places_.reserve(rank.events.spans.size());
  for (SpanIndex at = 0; at < rank.events.spans.size(); ++at) {
    const trace::Span& span = rank.events.spans[at];
    SpanIndex outer = rank.nesting.parent[at];
    while (outer != no_span && (is_hidden(outer) || places_[outer].end_ns <= span.start_ns))
      outer = places_[outer].outer;
    const bool is_outermost = outer == no_span;
    const std::size_t below = is_outermost ? top(thread_label(at)) : places_[outer].node;
    places_.push_back(
        {.node = static_cast<std::uint32_t>(is_hidden(at) ? below : child(below, span.site)),
         .outer = outer,
         .end_ns = is_outermost ? span.end_ns() : std::min(span.end_ns(), places_[outer].end_ns)});
  }
}

void CallTreeBuilder::add_host_time(const Interval& time) {
  for (SpanIndex at = 0; at < places_.size(); ++at) {
    if (is_hidden(at)) continue;
    const Place& place = places_[at];
    const std::int64_t ns = time.overlap_ns({rank_.events.spans[at].start_ns, place.end_ns});
    ++tree_[place.node].count;
    tree_[place.node].self_ns += ns;
    if (place.outer != no_span) tree_[places_[place.outer].node].self_ns -= ns;
  }
}

void CallTreeBuilder::add_gpu_time(const std::function<std::string_view(GpuIndex)>& device_label,
                                   const Interval& issued) {
  for (GpuIndex at = 0; at < rank_.events.gpu.size(); ++at) {
    const trace::GpuEvent& work = rank_.events.gpu[at];
    if (!trace::is_gpu_work(rank_.site(work).kind) ||
        !issued.contains(rank_.launches[at].issued_ns))
      continue;
    const SpanIndex op = rank_.launches[at].op;
    std::size_t below = op == no_span ? 0 : places_[op].node;
    if (device_label) below = graft(top(device_label(at)), below);
    const std::size_t node = child(below, work.site);
    ++tree_[node].count;
    tree_[node].self_ns += work.duration_ns;
  }
}

CallTree CallTreeBuilder::finish() && {
  for (std::size_t at = tree_.size(); at-- > 0;) {
    CallNode& node = tree_[at];
    node.self_ns = std::max<std::int64_t>(node.self_ns, 0);
    node.total_ns += node.self_ns;
    std::ranges::stable_sort(node.children, std::ranges::greater{},
                             [this](std::size_t each) { return tree_[each].total_ns; });
    if (at == 0 || node.total_ns == 0) continue;
    tree_[node.parent].total_ns += node.total_ns;
    tree_[node.parent].children.push_back(at);
  }
  return std::move(tree_);
}

bool CallTreeBuilder::is_hidden(SpanIndex span) const {
  return frames_ == PythonFrames::hidden &&
         rank_.site(rank_.events.spans[span]).kind == trace::Kind::frame;
}

std::size_t CallTreeBuilder::top(std::string_view label) {
  const auto [entry, is_new] = tops_.try_emplace(label, tree_.size());
  if (is_new) tree_.push_back({.label = label});
  return entry->second;
}

std::size_t CallTreeBuilder::child(std::size_t parent, trace::SiteId site) {
  const auto name = static_cast<std::uint64_t>(rank_.catalog[site].name);
  const auto [entry, is_new] = children_.try_emplace(name << 32U | parent, tree_.size());
  if (is_new) tree_.push_back({rank_.catalog.name(site), site, parent});
  return entry->second;
}

// Repeats the spans that lead to `path`, on top of another node.
std::size_t CallTreeBuilder::graft(std::size_t base, std::size_t path) {
  const auto [entry, is_new] = grafts_.try_emplace({base, path}, base);
  if (!is_new) return entry->second;
  std::vector<trace::SiteId> sites;
  for (; const auto site = tree_[path].site; path = tree_[path].parent) sites.push_back(*site);
  for (const trace::SiteId site : sites | std::views::reverse)
    entry->second = child(entry->second, site);
  return entry->second;
}

}  // namespace stepscope::analyzer
