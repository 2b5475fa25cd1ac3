#include "viewer/model/timeline/range_statistics.h"

#include <fmt/format.h>

#include "outline/printable.h"
#include "outline/tables/cells.h"
#include "viewer/model/time_view.h"

namespace stepscope::viewer {
namespace {

struct Sum {
  std::int64_t count = 0;
  std::int64_t total_ns = 0;
  std::int64_t longest_ns = 0;

  void add(const Sum& more) {
    count += more.count;
    total_ns += more.total_ns;
    longest_ns = std::max(longest_ns, more.longest_ns);
  }
};

std::vector<Sum> sums_by_site(const RankView& rank, const Interval& time) {
  std::vector<Sum> sums(rank.linked.catalog.site_count());
  const auto add = [&](const Track& track, const auto& events) {
    for (const Lane& lane : track.lanes) {
      for (const std::uint32_t at : lane.events_in(events, time)) {
        const std::int64_t ns = time.overlap_ns(interval_of(events[at]));
        sums[static_cast<std::size_t>(events[at].site)].add({1, ns, ns});
      }
    }
  };
  for (const Track& track : rank.tracks->all) {
    if (track.kind == Track::Kind::python_frames) continue;
    if (track.event_type() == EventType::span) add(track, rank.linked.events.spans);
    if (track.event_type() == EventType::gpu) add(track, rank.linked.events.gpu);
  }
  return sums;
}

outline::Table table_of(const trace::Catalog& catalog, std::span<const Sum> by_site,
                        std::int64_t range_ns) {
  std::map<std::pair<trace::TextId, trace::Kind>, Sum> by_name;
  for (std::size_t id = 0; id < by_site.size(); ++id) {
    const trace::Site& site = catalog[static_cast<trace::SiteId>(id)];
    if (by_site[id].count > 0) by_name[{site.name, site.kind}].add(by_site[id]);
  }
  outline::Table table{{"Name", "Time", "Of the range", "Count", "Longest", "Kind"}};
  for (const auto& [key, sum] : by_name) {
    const std::string_view name = catalog[key.first];
    table.rows.push_back({key.second == trace::Kind::kernel ? outline::kernel_name(name)
                                                            : outline::Cell{std::string{name}},
                          outline::time(sum.total_ns),
                          outline::share(sum.total_ns, range_ns),
                          outline::count(sum.count),
                          outline::time(sum.longest_ns),
                          {std::string{trace::name_of(key.second)}}});
  }
  outline::sort_by_first_figure(table);
  return table;
}

std::string machine_means(std::span<const MachinePlot> plots, const Interval& time) {
  std::string lines;
  for (const MachinePlot& plot : plots) {
    const auto& [title, unit, series, end_ns, is_main] = plot;
    const Interval known{std::max(time.start_ns, series.time_ns(0)), std::min(time.end_ns, end_ns)};
    if (!is_main || known.duration_ns() <= 0) continue;
    double mean = 0;
    for (std::size_t at = series.sample_at(known.start_ns).value_or(0);
         at < series.size() && series.time_ns(at) < known.end_ns; ++at) {
      const Interval held{series.time_ns(at),
                          at + 1 < series.size() ? series.time_ns(at + 1) : end_ns};
      mean += series.value(at) * analyzer::share_of(known.overlap_ns(held), known.duration_ns());
    }
    lines += fmt::format("{}: {}\n", title, plot.format(mean));
  }
  return lines;
}

}  // namespace

RangeStatistics statistics_of(const Document& document, std::size_t rank, const Interval& time) {
  const RankView& view = document.ranks[rank];
  const Interval own = view.on_own_clock(time);
  RangeStatistics statistics{
      .summary = fmt::format("{} from {}", analyzer::format_duration(time.duration_ns()),
                             format_instant(time.start_ns)),
      .machine = machine_means(view.tracks->machine, own),
      .by_name = table_of(document.model.catalog, sums_by_site(view, own), time.duration_ns())};
  if (document.ranks.size() > 1)
    statistics.summary += fmt::format(" on rank {}", view.linked.events.rank);
  for (const analyzer::Part part : analyzer::all_parts)
    statistics.parts_ns[part] = view.linked.activity[part].overlap_ns(own);
  if (view.tracks->memory.empty()) return statistics;
  const Series& total = view.tracks->memory.front().total();
  if (const auto extremes = total.extremes_in(own)) {
    const auto peak_bytes = static_cast<std::int64_t>(total.value(extremes->highest));
    if (peak_bytes > 0) statistics.summary += ", peak " + analyzer::format_bytes(peak_bytes);
  }
  return statistics;
}

}  // namespace stepscope::viewer
