#include "viewer/model/timeline/evidence.h"

#include <algorithm>
#include <ranges>

#include "analyzer/rules/rule.h"

namespace stepscope::viewer {
namespace {

using trace::CompileAction;

constexpr std::size_t most_instances = 500;

// What a finding names: a kernel, a call or a step.
class Subject {
 public:
  Subject(const analyzer::Finding& finding, const RankView& rank)
      : rank_{rank}, sites_(rank.linked.catalog.site_count()) {
    for (const auto& [key, value] : finding.evidence) {
      if (const auto* number = std::get_if<std::int64_t>(&value); number && key == "slowest_step")
        step_ = *number;
      const auto* name = std::get_if<std::string>(&value);
      for (std::size_t id = 0; name != nullptr && id < sites_.size(); ++id) {
        if (rank.linked.catalog.name(static_cast<trace::SiteId>(id)) == *name) sites_[id] = true;
      }
    }
  }

  bool includes(const Evidence::Instance& instance) const {
    const analyzer::LinkedRank& linked = rank_.linked;
    if (step_) {
      const auto step = rank_.step_at(rank_.on_own_clock(instance.time).start_ns);
      return step && linked.steps[*step].number == step_;
    }
    if (!instance.event) return false;
    const std::uint32_t index = instance.event->index;
    if (instance.event->type == EventType::gpu)
      return is_named(linked.events.gpu[index].site) || is_within(linked.launches[index].op);
    return instance.event->type == EventType::span && is_within(index);
  }

 private:
  bool is_named(trace::SiteId site) const { return sites_[static_cast<std::size_t>(site)]; }

  bool is_within(analyzer::SpanIndex span) const {
    while (span != analyzer::no_span && !is_named(rank_.linked.events.spans[span].site))
      span = rank_.linked.nesting.parent[span];
    return span != analyzer::no_span;
  }

  const RankView& rank_;
  std::vector<bool> sites_;
  std::optional<std::int64_t> step_;
};

class Collector {
 public:
  Collector(const Document& document, std::size_t rank)
      : document_{document}, place_{rank}, rank_{document.ranks[rank]}, highlight_{rank_} {}

  void add(EventType type, std::uint32_t index) {
    const EventRef event{place_, type, index};
    highlight_.add(type, index);
    instances_.push_back({document_.time_of(event), event});
  }

  void add(const analyzer::Collective& collective) {
    const bool is_on_host = collective.kernel == analyzer::no_gpu_event;
    add(is_on_host ? EventType::span : EventType::gpu,
        is_on_host ? collective.span : collective.kernel);
  }

  // What a fix would shorten is what the finding is about.
  void add(const analyzer::Edit& fix) {
    for (const auto& [time, keeps, lever] : fix.host) {
      if (keeps >= 1) continue;
      highlight_.add_host(time);
      instances_.push_back({rank_.on_job_clock(time)});
    }
    for (const auto& [event, keeps, lever] : fix.gpu) {
      if (keeps < 1) add(EventType::gpu, event);
    }
    for (const auto& change : fix.host_collectives)
      add(rank_.linked.collectives[change.collective]);
    for (const std::size_t dropped : fix.dropped_collectives)
      add(rank_.linked.collectives[dropped]);
    for (const analyzer::SpanIndex call : fix.unblocked_calls) add(EventType::span, call);
  }

  void add_compiles(std::span<const CompileAction> actions) {
    const std::vector<trace::Compile>& compiles = rank_.linked.events.compiles;
    for (std::uint32_t at = 0; at < compiles.size(); ++at) {
      if (std::ranges::count(actions, compiles[at].action) > 0) add(EventType::compile, at);
    }
  }

  void finish(Evidence& evidence) && {
    if (instances_.empty()) return;
    const auto weight = [this](const Evidence::Instance& each) {
      return std::pair{rank_.linked.steady.contains(rank_.on_own_clock(each.time).start_ns),
                       each.time.duration_ns()};
    };
    const Subject subject{*evidence.finding, rank_};
    auto named = instances_ | std::views::filter([&](const Evidence::Instance& each) {
                   return subject.includes(each);
                 });
    const Evidence::Instance first = named.empty() ? std::ranges::max(instances_, {}, weight)
                                                   : std::ranges::max(named, {}, weight);
    const auto is_first = [&](const Evidence::Instance& each) {
      return each.time == first.time && each.event == first.event;
    };
    const std::size_t kept = std::min(instances_.size(), most_instances);
    std::ranges::partial_sort(instances_, instances_.begin() + static_cast<std::ptrdiff_t>(kept),
                              std::ranges::greater{}, weight);
    instances_.resize(kept);
    if (std::ranges::none_of(instances_, is_first)) instances_.back() = first;
    std::ranges::stable_sort(instances_, {}, [](const auto& each) { return each.time.start_ns; });
    evidence.current = std::ranges::find_if(instances_, is_first) - instances_.begin();
    for (Evidence::Instance& each : instances_) {
      if (!each.event) each.event = span_that_fills(rank_.on_own_clock(each.time));
    }
    evidence.instances.assign(instances_.begin(), instances_.end());
    evidence.highlight = std::move(highlight_).finish();
  }

 private:
  std::optional<EventRef> span_that_fills(const Interval& time) const {
    const analyzer::LinkedRank& linked = rank_.linked;
    constexpr int most_tried = 32;
    for (const analyzer::SpanIndex at : linked.spans_in(time) | std::views::take(most_tried)) {
      const trace::Span& span = linked.events.spans[at];
      if (linked.is_in_loop(span) && linked.site(span).kind != trace::Kind::frame &&
          span.end_ns() <= time.end_ns && 2 * span.duration_ns > time.duration_ns()) {
        return EventRef{place_, EventType::span, at};
      }
    }
    return std::nullopt;
  }

  const Document& document_;
  std::size_t place_;
  const RankView& rank_;
  HighlightBuilder highlight_;
  std::vector<Evidence::Instance> instances_;
};

// A rule is a pure function, so it can be asked again. Keeping every edit would cost memory.
std::optional<analyzer::Edit> fix_of(const analyzer::Rule& rule, const RankView& rank) {
  if (rule.check == nullptr) return std::nullopt;
  analyzer::Verdict verdict = rule.check({rank.linked, *rank.report, {}});
  auto* diagnosis = std::get_if<analyzer::Diagnosis>(&verdict);
  return diagnosis != nullptr ? std::move(diagnosis->fix) : std::nullopt;
}

std::optional<std::size_t> memory_track_of(const analyzer::Finding& finding, const Tracks& tracks) {
  std::string device;
  for (const auto& [key, value] : finding.evidence) {
    if (key == "device" && std::holds_alternative<std::string>(value))
      device = std::get<std::string>(value);
  }
  std::optional<std::size_t> found;
  for (std::size_t at = 0; at < tracks.all.size(); ++at) {
    const Track& track = tracks.all[at];
    if (track.kind == Track::Kind::memory && (!found || tracks.memory[track.plot].device == device))
      found = at;
  }
  return found;
}

}  // namespace

Evidence find_evidence(const Document& document, const analyzer::Finding& finding) {
  // The suspect of a hang may have no trace.
  Evidence evidence{
      .finding = &finding,
      .rank = std::min(document.place_of_rank(finding.rank), document.ranks.size() - 1)};
  const RankView& rank = document.ranks[evidence.rank];
  Collector collector{document, evidence.rank};
  const analyzer::Rule& rule = *analyzer::find_rule(finding.rule);
  switch (rule.points_at) {
    case analyzer::PointsAt::fix:
      if (const auto fix = fix_of(rule, rank)) collector.add(*fix);
      break;
    case analyzer::PointsAt::collectives:
      for (const analyzer::Collective& each : rank.linked.collectives) collector.add(each);
      evidence.needs_whole_step = true;
      break;
    case analyzer::PointsAt::compiles: collector.add_compiles(rule.compile_actions); break;
    case analyzer::PointsAt::memory: evidence.track = memory_track_of(finding, *rank.tracks); break;
  }
  std::move(collector).finish(evidence);
  return evidence;
}

}  // namespace stepscope::viewer
