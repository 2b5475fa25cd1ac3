#include "analyzer/ranks/calls.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analyzer/link/operator_costs.h"
#include "dialects/collectives.h"

namespace stepscope::analyzer {
namespace {

using Pattern = CallKind::Pattern;

Pattern pattern_of(const CollectiveTraits& traits) {
  if (traits.is_pair) return Pattern::pair;
  return traits.has_root ? Pattern::rooted : Pattern::symmetric;
}

trace::ProcessGroup group_of(const CollectiveLabels& labels, const RankCalls& rank) {
  if (const trace::ProcessGroup* known = rank.layout.find_group(labels.group)) return *known;
  // A collective without labels can be in the process's only group, and in no other.
  const auto& all = rank.layout.groups;
  if (labels.group.empty() && all.size() == 1) return {.ranks = all.front().ranks};
  return {.name = labels.group,
          .description = labels.description,
          .ranks = trace::RankSet::parse(labels.members).value_or(trace::RankSet{})};
}

CallKind read_kind(const CollectiveLabels& labels, const RankCalls& rank) {
  const CollectiveTraits traits = classify_collective(labels.name);
  CallKind kind{.name = labels.name,
                .group = group_of(labels, rank),
                .bytes = labels.bytes,
                .pattern = pattern_of(traits)};
  kind.group_size =
      kind.group.ranks.empty()
          ? std::clamp<std::int64_t>(labels.group_size.value_or(0), 0, trace::RankSet::most_ranks)
          : kind.group.ranks.size();
  const std::string group = fmt::format("{} {}", kind.group.name, kind.group.ranks.text());
  if (!traits.is_pair) {
    kind.identity =
        fmt::format("{} {} {}", group, kind.name, traits.has_one_size ? kind.bytes.value_or(0) : 0);
  } else if (!labels.route.empty()) {
    kind.identity = fmt::format("{} {}", group, labels.route);
  }
  return kind;
}

// Of intervals in order, that which holds the time.
std::optional<std::uint32_t> index_at(const auto& ranges, std::int64_t time_ns, auto interval) {
  const auto next = std::ranges::partition_point(
      ranges, [&](const auto& each) { return interval(each).start_ns <= time_ns; });
  if (next == ranges.begin() || !interval(next[-1]).contains(time_ns)) return std::nullopt;
  return static_cast<std::uint32_t>(next - ranges.begin() - 1);
}

class CallReader {
 public:
  CallReader(const LinkedRank& rank, RankCalls& described) : rank_{rank}, described_{described} {}

  Call read(const Collective& collective) {
    const SpanIndex range = rank_.enclosing(collective.span, [this](const trace::Span& span) {
      return rank_.site(span).role == trace::Role::collective;
    });
    auto [call, is_numbered] = call_like(rows_of(collective, range));
    if (is_numbered) {
      call.sequence = sequence_of(collective.span);
    } else if (numbers_collective_ranges(rank_.events.facts.framework) && sequence_of(range)) {
      call.sequence = sequence_of(range);
    }
    call.phase = phase_of(collective);
    call.is_on_gpu = collective.kernel != no_gpu_event;
    call.exposed_ns = take_exposed_ns(collective.time);
    const std::int64_t issued_ns = collective.kernel == no_gpu_event
                                       ? collective.time.start_ns
                                       : rank_.launches[collective.kernel].issued_ns;
    call.period = index_at(rank_.periods, issued_ns, std::identity{});
    const auto& steps = rank_.events.steps;
    const auto step =
        index_at(steps, issued_ns, [](const auto& each) { return interval_of(each); });
    if (step && !steps[*step].inferred) call.step = steps[*step].number;
    return call;
  }

 private:
  using KindLabels = std::tuple<std::optional<std::int64_t>, std::optional<std::int64_t>,
                                std::string, std::string, std::string, std::string, std::string>;

  struct Template {
    Call call;
    bool is_numbered = false;
  };

  std::optional<std::int64_t> sequence_of(SpanIndex span) const {
    if (span == no_span || rank_.events.spans[span].sequence == trace::absent) return std::nullopt;
    return rank_.events.spans[span].sequence;
  }

  // A library's own thread may run it. The loop has then just issued it.
  Phase phase_of(const Collective& collective) const {
    constexpr SpanIndex farthest = 64;
    if (collective.span == no_span) return Phase::other;
    for (SpanIndex back = 0; back <= std::min(collective.span, farthest); ++back) {
      const SpanIndex span = collective.span - back;
      if (rank_.is_in_loop(rank_.events.spans[span])) return rank_.attribution.of(span).phase;
    }
    return Phase::other;
  }

  std::int64_t take_exposed_ns(const Interval& time) {
    std::int64_t exposed_ns = 0;
    for (const Interval& unclaimed : claimed_.gaps_in(time))
      exposed_ns += rank_.activity[Part::communication].overlap_ns(unclaimed);
    claimed_.insert(time);
    return exposed_ns;
  }

  CollectiveRows rows_of(const Collective& collective, SpanIndex range) const {
    CollectiveRows rows;
    if (collective.kernel != no_gpu_event) {
      rows.site = rank_.events.gpu[collective.kernel].site;
      rows.of_kernel = rank_.events.gpu[collective.kernel].arguments;
    }
    if (collective.span != no_span)
      rows.of_operator = rank_.events.spans[collective.span].arguments;
    if (range != no_span) {
      rows.site = rank_.events.spans[range].site;
      rows.of_range = rank_.events.spans[range].arguments;
    }
    return rows;
  }

  // Where the labels hold a call's number, each call has other rows, but few have other labels.
  std::uint32_t kind_of(const CollectiveLabels& labels) {
    const auto key = std::tie(labels.bytes, labels.group_size, labels.group, labels.route,
                              labels.name, labels.description, labels.members);
    if (const auto known = by_labels_.find(key); known != by_labels_.end()) return known->second;
    const CallKind kind = read_kind(labels, described_);
    const auto [index, is_new] = kind_indices_.try_emplace(kind, described_.kinds.size());
    if (is_new) described_.kinds.push_back(kind);
    return by_labels_[key] = index->second;
  }

  const Template& call_like(const CollectiveRows& rows) {
    const auto [known, is_new] = templates_.try_emplace(rows);
    if (!is_new) return known->second;
    const CollectiveLabels labels = read_collective(rank_.catalog, rows, rank_.events.rank);
    const std::uint32_t kind = kind_of(labels);
    // In a profiler's trace, each rank counts its own sends and receives together.
    const auto sequence =
        described_.kinds[kind].pattern == Pattern::pair ? std::nullopt : labels.sequence;
    return known->second = {{.sequence = sequence, .kind = kind}, labels.is_numbered};
  }

  const LinkedRank& rank_;
  RankCalls& described_;
  Coverage claimed_;
  std::map<CollectiveRows, Template> templates_;
  std::map<KindLabels, std::uint32_t, std::less<>> by_labels_;
  std::map<CallKind, std::uint32_t> kind_indices_;
};

double flops_in(const LinkedRank& rank, const Interval& time) {
  double flops = 0;
  for (const SpanIndex index : rank.spans_in(time)) {
    const std::int64_t own = rank.catalog[rank.events.spans[index].arguments].flops;
    if (own > 0 && costed_operator(rank, index) == index) flops += static_cast<double>(own);
  }
  return flops;
}

}  // namespace

RankCalls describe_calls(const LinkedRank& rank) {
  RankCalls described{.has_clock_of_host = rank.events.facts.tool == trace::Tool::recorder,
                      .layout = trace::read_layout(rank.catalog, rank.events.sources)};
  for (const trace::SourceId id : rank.events.sources) {
    const trace::Source& source = rank.catalog.sources[id];
    if (source.world_size > described.world_size.value_or(0))
      described.world_size = source.world_size;
    if (described.host.empty()) described.host = source.host;
  }
  CallReader reader{rank, described};
  described.calls.reserve(rank.collectives.size());
  for (const Collective& collective : rank.collectives)
    described.calls.push_back(reader.read(collective));
  for (const Interval& period : rank.periods) {
    described.period_ns.push_back(period.duration_ns());
    if (!rank.collectives.empty()) described.period_flops.push_back(flops_in(rank, period));
  }
  return described;
}

}  // namespace stepscope::analyzer
