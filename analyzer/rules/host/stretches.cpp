#include "analyzer/rules/host/stretches.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "analyzer/link/host/loop_samples.h"
#include "analyzer/units.h"
#include "dialects/pytorch/names.h"

namespace stepscope::analyzer {
namespace {

using trace::Role;

constexpr std::int64_t long_stretch_ns = 1'000'000;

Coverage time_of_other_rules(const LinkedRank& rank) {
  Coverage waits;
  for (const Wait& wait : rank.waits) waits.add(wait.time);
  const LoopPauses& pauses = rank.pauses;
  return waits | rank.activity[Part::loader] | rank.activity[Part::compile] |
         pauses.collections.time | pauses.checkpoints.time | pauses.evaluations.time;
}

bool is_for_other_rules(const LinkedRank& rank, SpanIndex inside) {
  static constexpr std::array roles{Role::loader_wait, Role::loader_work, Role::compile,
                                    Role::collective, Role::collective_wait};
  return rank.enclosing(inside, [&](const trace::Span& span) {
    const trace::Site& site = rank.site(span);
    return site.kind == trace::Kind::runtime || site.kind == trace::Kind::overhead ||
           std::ranges::count(roles, site.role) > 0 || pytorch::is_loader_start(rank.name(span));
  }) != no_span;
}

std::int64_t gpu_time_in(const LinkedRank& rank, const Interval& time) {
  if (!rank.has_gpu_work()) return 0;
  std::int64_t busy_ns = 0;
  for (const Part part : {Part::compute, Part::communication, Part::copy, Part::untraced})
    busy_ns += rank.activity[part].overlap_ns(time);
  return busy_ns;
}

using GroupOfTime = std::pair<Interval, std::size_t>;

void add_readings(const LinkedRank& rank, std::span<const GroupOfTime> times,
                  std::vector<StretchGroup>& groups) {
  const std::optional<trace::ThreadId> thread = script_thread(rank);
  for (const Sample& sample : rank.stacks.samples) {
    if (sample.thread != thread || sample.is_folded()) continue;
    auto next = std::ranges::partition_point(
        times, [&](const GroupOfTime& each) { return each.first.end_ns <= sample.time.start_ns; });
    for (; next != times.end() && next->first.start_ns < sample.time.end_ns; ++next) {
      const std::int64_t weight_ns = weight_read_in(sample, next->first);
      if (weight_ns == 0) continue;
      groups[next->second].readings.push_back({&sample, weight_ns});
      groups[next->second].read_ns += weight_ns;
    }
  }
}

}  // namespace

std::int64_t StretchGroup::time_of(std::int64_t weight_ns) const {
  return std::llround(share_of(weight_ns, read_ns) * static_cast<double>(total_ns));
}

void StretchGroup::shorten(std::int64_t by_ns, Edit& edit) const {
  const double keeps = std::max(1 - share_of(by_ns, total_ns), 0.0);
  for (const Interval& time : times) edit.scale_host(time, keeps);
}

std::vector<StretchGroup> find_stretches(const LinkedRank& rank) {
  const Coverage elsewhere = time_of_other_rules(rank);
  const auto site_of = [&](SpanIndex span) {
    return span == no_span ? trace::SiteId{} : rank.events.spans[span].site;
  };
  std::vector<StretchGroup> groups;
  std::map<std::tuple<trace::SiteId, trace::SiteId, bool>, std::size_t> by_place;
  std::vector<GroupOfTime> times;
  const auto add = [&](const Stretch& stretch) {
    if (stretch.time.duration_ns() < shortest_stretch_ns ||
        is_for_other_rules(rank, stretch.inside))
      return;
    for (const Interval& time : elsewhere.gaps_in(stretch.time)) {
      if (time.duration_ns() < shortest_stretch_ns) continue;
      const bool is_long = time.duration_ns() >= long_stretch_ns;
      const auto [found, is_new] = by_place.try_emplace(
          {site_of(stretch.inside), site_of(stretch.after), is_long}, groups.size());
      StretchGroup& group = is_new ? groups.emplace_back() : groups[found->second];
      if (time.duration_ns() > group.longest.time.duration_ns())
        group.longest = {time, stretch.inside, stretch.after};
      group.is_long = is_long;
      group.times.push_back(time);
      group.total_ns += time.duration_ns();
      group.exposed_ns += time.duration_ns() - gpu_time_in(rank, time);
      times.emplace_back(time, found->second);
    }
  };
  const auto is_work = [&](SpanIndex span) { return is_loop_work(rank, rank.events.spans[span]); };
  for (const Interval& period : rank.steady.parts()) walk_loop(rank, period, is_work, add);
  add_readings(rank, times, groups);
  return groups;
}

}  // namespace stepscope::analyzer
