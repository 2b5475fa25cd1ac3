#include "viewer/model/document.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/analyze.h"
#include "base/error.h"
#include "outline/printable.h"
#include "outline/tables/cells.h"
#include "viewer/model/large_job.h"

namespace stepscope::viewer {
namespace {

constexpr std::size_t longest_label = 160;

std::vector<SiteLook> looks_of(const trace::Catalog& catalog) {
  std::vector<SiteLook> looks;
  looks.reserve(catalog.site_count());
  for (std::size_t id = 0; id < catalog.site_count(); ++id) {
    const trace::Site& site = catalog[static_cast<trace::SiteId>(id)];
    const std::string_view name = catalog[site.name];
    looks.push_back({site.kind == trace::Kind::kernel ? label_from(outline::kernel_name(name).text)
                                                      : label_from(name),
                     outline::family_of(site.kind, site.role)});
  }
  return looks;
}

Interval extent_of(const std::deque<RankView>& ranks) {
  std::optional<Interval> extent;
  for (const RankView& rank : ranks) {
    const auto include = [&](const auto& event) {
      const std::int64_t start_ns = trace::time_of(event);
      const Interval time = rank.on_job_clock({start_ns, start_ns + trace::duration_of(event)});
      extent = {std::min(extent.value_or(time).start_ns, time.start_ns),
                std::max(extent.value_or(time).end_ns, time.end_ns)};
    };
    const auto include_ends = [&](const auto& events) {
      if (events.empty()) return;
      include(events.front());
      include(events.back());
    };
    include_ends(rank.linked.events.memory);
    include_ends(rank.linked.events.counters);
    for (const Track& track : rank.tracks->all) {
      for (const Lane& lane : track.lanes) {
        rank.with_events(track.event_type(), [&](const auto& events) {
          include(events[lane.events().front()]);
          include(events[lane.events().back()]);
        });
      }
    }
  }
  return extent.value_or(Interval{});
}

}  // namespace

std::string label_from(std::string_view name) {
  // Bytes enough for that many characters, since a name may be megabytes long.
  return outline::shortened(outline::printable(name.substr(0, 8 * longest_label)), longest_label);
}

std::optional<std::uint32_t> RankView::step_at(std::int64_t own_time_ns) const {
  const auto later =
      std::ranges::upper_bound(linked.steps, own_time_ns, {}, &trace::Step::start_ns);
  if (later == linked.steps.begin() || (later - 1)->end_ns() <= own_time_ns) return std::nullopt;
  return later - linked.steps.begin() - 1;
}

const analyzer::MemoryUse* RankView::use_of(const MemoryCurve& curve) const {
  const auto use = std::ranges::find(report->memory, curve.device, &analyzer::MemoryUse::device);
  return use == report->memory.end() ? nullptr : &*use;
}

Document::Document(std::string name, trace::Model trace, const Progress& progress,
                   std::shared_ptr<const LargeJob> whole)
    : title{std::move(name)},
      model{std::move(trace)},
      large_job{std::move(whole)},
      report{large_job ? large_job->report : held_report},
      looks_{looks_of(model.catalog)} {
  if (model.ranks.empty()) throw Error{title, "the trace is empty: nothing was recorded"};
  analyzer::JobAnalysis job{{.with_timelines = false}};
  for (const trace::RankEvents& events : model.ranks) {
    RankView& rank = ranks.emplace_back(model.catalog, events);
    job.add(rank.linked, model.origin_ns);
    // Afterwards, to take the memory that the analysis has given back.
    rank.tracks.emplace(rank.linked);
    if (progress)
      progress(static_cast<double>(ranks.size()) / static_cast<double>(model.ranks.size()));
  }
  job.add_launchers(model.catalog);
  held_report = std::move(job).finish();
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    ranks[at].report = &held_report.ranks[at];
    const auto in_job =
        std::ranges::find(report.ranks, model.ranks[at].rank, &analyzer::RankReport::rank);
    if (in_job != report.ranks.end())
      ranks[at].skew_ns = in_job->communication.clock_skew_ns.value_or(0);
  }
  extent = extent_of(ranks);
}

Interval Document::time_of(const EventRef& event) const {
  const RankView& rank = ranks[event.rank];
  return rank.on_job_clock(rank.with_events(
      event.type, [&](const auto& events) { return interval_of(events[event.index]); }));
}

std::optional<trace::SiteId> Document::site_of(const EventRef& event) const {
  const trace::RankEvents& events = model.ranks[event.rank];
  if (event.type == EventType::span) return events.spans[event.index].site;
  if (event.type == EventType::gpu) return events.gpu[event.index].site;
  return std::nullopt;
}

std::string Document::label_of(const EventRef& event) const {
  if (const auto site = site_of(event)) return look_of(*site).label;
  const analyzer::LinkedRank& rank = ranks[event.rank].linked;
  if (event.type == EventType::step) {
    return fmt::format("Step {}{}", rank.steps[event.index].number,
                       event.index < rank.warmup_steps ? " (warm-up)" : "");
  }
  if (event.type == EventType::stack)
    return label_from(brief_name(ranks[event.rank].tracks->stack_bars[event.index], rank.stacks));
  const trace::Compile& compile = rank.events.compiles[event.index];
  return fmt::format("{} {}", trace::name_of(compile.action),
                     label_from(model.catalog[compile.function]));
}

bool Document::is_live() const {
  if (large_job) return large_job->is_live;
  return std::ranges::any_of(model.catalog.sources, &trace::Source::is_being_recorded);
}

bool Document::holds(std::int64_t number) const {
  return model.ranks[place_of_rank(number)].rank == number;
}

std::size_t Document::place_of_rank(std::int64_t number) const {
  return std::ranges::lower_bound(model.ranks.begin(), model.ranks.end() - 1, number, {},
                                  &trace::RankEvents::rank) -
         model.ranks.begin();
}

}  // namespace stepscope::viewer
