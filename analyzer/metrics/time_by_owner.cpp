#include "analyzer/metrics/time_by_owner.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "analyzer/link/host/process.h"
#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {
namespace {

struct Sums {
  explicit Sums(const LinkedRank& rank)
      : modules(rank.attribution.modules.size()),
        modules_backward(modules.size()),
        places(rank.catalog.site_count()) {}

  void add(const Owner& owner, const WorkTime& time) {
    phases.at(static_cast<std::size_t>(owner.phase)) += time;
    modules[owner.module] += time;
    if (owner.phase == Phase::backward) modules_backward[owner.module] += time;
    places[static_cast<std::size_t>(owner.place)] += time;
  }

  std::array<WorkTime, trace::count_of<Phase>> phases;
  std::vector<WorkTime> modules;
  std::vector<WorkTime> modules_backward;
  std::vector<WorkTime> places;                                             // By site.
  std::map<std::pair<trace::SiteId, trace::SiteId>, std::int64_t> gaps_ns;  // By the places around.
};

// The loop's threads take turns, so each moment goes to the open span that began last on any.
class HostTimer {
 public:
  HostTimer(const LinkedRank& rank, Sums& sums)
      : rank_{rank}, sums_{sums}, steady_{rank.steady.parts()} {}

  void open(SpanIndex span) {
    const Phase phase = rank_.attribution.of(span).phase;
    advance(rank_.events.spans[span].start_ns, phase == last_phase_ ? phase : Phase::other);
    if (open_.empty()) end_gap(rank_.attribution.of(span).place);
    open_.push_back(span);
    last_phase_ = phase;
  }

  // `between` is the phase of any time that no operator or module accounts for.
  void advance(std::int64_t time_ns, Phase between) {
    for (; !open_.empty(); open_.pop_back()) {
      const trace::Span& span = rank_.events.spans[open_.back()];
      Owner owner = rank_.attribution.of(open_.back());
      const trace::Kind kind = rank_.site(span).kind;
      const bool is_only_around =
          (kind == trace::Kind::frame || kind == trace::Kind::range) && owner.module == no_module;
      if (is_only_around && (owner.phase == Phase::forward || owner.phase == Phase::other))
        owner.phase = between;
      charge(owner, std::min(span.end_ns(), time_ns));
      if (span.end_ns() > time_ns) return;
    }
    // Between two updates or two batches, the loop is in neither.
    const bool is_pass = between == Phase::forward || between == Phase::backward;
    gap_ns_ += charge({.phase = is_pass ? between : Phase::other}, time_ns);
  }

 private:
  void end_gap(trace::SiteId place) {
    if (place == trace::SiteId{}) return;
    if (last_place_ != trace::SiteId{}) sums_.gaps_ns[{last_place_, place}] += gap_ns_;
    last_place_ = place;
    gap_ns_ = 0;
  }

  // Returns how much of the time was steady.
  std::int64_t charge(const Owner& owner, std::int64_t until_ns) {
    if (until_ns <= now_ns_) return 0;
    std::int64_t steady_ns = 0;
    const Interval time{std::exchange(now_ns_, until_ns), until_ns};
    for (; !steady_.empty(); steady_ = steady_.subspan(1)) {
      steady_ns += steady_.front().overlap_ns(time);
      if (steady_.front().end_ns > until_ns) break;
    }
    sums_.add(owner, {.host_ns = steady_ns});
    return steady_ns;
  }

  const LinkedRank& rank_;
  Sums& sums_;
  std::span<const Interval> steady_;  // What is left of it.
  std::vector<SpanIndex> open_;
  std::int64_t now_ns_ = 0;
  Phase last_phase_ = Phase::other;
  trace::SiteId last_place_{};  // Of an outermost span.
  std::int64_t gap_ns_ = 0;     // Since that one.
};

void sort_by_own_time(auto& rows) {
  std::ranges::stable_sort(rows, std::ranges::greater{}, [](const auto& row) {
    return std::pair{row.own.gpu_ns, row.own.host_ns};
  });
}

std::vector<ModuleTime> module_times(const LinkedRank& rank, const Sums& sums) {
  const Attribution& attribution = rank.attribution;
  std::map<std::string, std::string> types = loop_process(rank).module_types;
  std::vector<WorkTime> totals = sums.modules;
  std::vector<WorkTime> backward = sums.modules_backward;
  std::vector<ModuleTime> rows;
  for (std::size_t at = totals.size() - 1; at != no_module; --at) {
    const auto& [path, parent] = attribution.modules[at];
    totals[parent] += totals[at];
    backward[parent] += backward[at];
    if (totals[at] == WorkTime{}) continue;
    rows.push_back({path, attribution.modules[parent].path, sums.modules[at], totals[at],
                    backward[at], types[path]});
  }
  std::ranges::reverse(rows);
  sort_by_own_time(rows);
  return rows;
}

std::vector<LineTime> line_times(const LinkedRank& rank, const Sums& sums) {
  std::map<std::string, LineTime> by_location;
  for (std::size_t at = 1; at < sums.places.size(); ++at) {
    if (sums.places[at] == WorkTime{}) continue;
    const auto place = static_cast<trace::SiteId>(at);
    const std::string location = rank.place_name(place);
    const LineTime line{.file = std::string{rank.catalog[rank.catalog[place].file]},
                        .line = rank.catalog[place].line,
                        .function = std::string{rank.function_at(place)},
                        .location = location};
    by_location.try_emplace(location, line).first->second.own += sums.places[at];
  }
  std::vector<LineTime> rows;
  rows.reserve(by_location.size());
  for (auto& [location, line] : by_location) rows.push_back(std::move(line));
  sort_by_own_time(rows);
  return rows;
}

std::vector<GapTime> gap_times(const LinkedRank& rank, const Sums& sums) {
  std::map<std::string, std::int64_t> by_location;
  for (const auto& [places, ns] : sums.gaps_ns) {
    const trace::Site& before = rank.catalog[places.first];
    const trace::Site& after = rank.catalog[places.second];
    const bool is_stretch = before.file == after.file && before.line < after.line &&
                            rank.function_at(places.first).empty();
    by_location[rank.place_name(places.first) +
                (is_stretch ? '-' + std::to_string(after.line) : "")] += ns;
  }
  std::vector<GapTime> rows;
  rows.reserve(by_location.size());
  for (const auto& [location, ns] : by_location) rows.push_back({location, ns});
  return rows;
}

// Operators show every phase that there is. Ranges alone show only those that they name.
std::array<bool, trace::count_of<Phase>> find_unmarked_phases(const LinkedRank& rank) {
  std::array<bool, trace::count_of<Phase>> is_unmarked{};
  const auto is_operator = [&](const trace::Span& span) {
    return rank.site(span).kind == trace::Kind::op;
  };
  if (std::ranges::any_of(rank.events.spans, is_operator)) return is_unmarked;
  is_unmarked.fill(true);
  is_unmarked.at(static_cast<std::size_t>(Phase::other)) = false;
  for (const Owner& owner : rank.attribution.owners)
    is_unmarked.at(static_cast<std::size_t>(owner.phase)) = false;
  return is_unmarked;
}

}  // namespace

TimeByOwner time_by_owner(const LinkedRank& rank) {
  Sums sums{rank};
  HostTimer timer{rank, sums};
  bool has_host = false;
  for (SpanIndex at = 0; at < rank.events.spans.size(); ++at) {
    const trace::Span& span = rank.events.spans[at];
    if (!rank.is_in_loop(span)) continue;
    timer.open(at);
    has_host |= trace::is_operation(rank.site(span).kind);
  }
  timer.advance(std::numeric_limits<std::int64_t>::max(), Phase::other);

  for (const Interval& period : rank.steady.parts()) {
    for (const GpuIndex at : rank.work_issued_in(period)) {
      const Launch& launch = rank.launches[at];
      // The call is the nearer of the two, unless the tracer put it on the wrong thread.
      const bool is_nested = launch.call != no_span && rank.nesting.parent[launch.call] != no_span;
      const bool is_autograds =
          launch.op == no_span && rank.attribution.of(launch.call).phase == Phase::backward;
      Owner owner = rank.attribution.of(is_nested || is_autograds ? launch.call : launch.op);
      // It carries the gradients of many modules, of which this one only happened to be last.
      if (owner.phase == Phase::backward &&
          rank.site(rank.events.gpu[at]).role == trace::Role::collective) {
        owner.module = no_module;
      }
      sums.add(owner, {.gpu_ns = rank.events.gpu[at].duration_ns});
    }
  }
  return {.has_host = has_host,
          .has_gpu = rank.has_gpu_work(),
          .phases = sums.phases,
          .is_unmarked = find_unmarked_phases(rank),
          .modules = module_times(rank, sums),
          .lines = line_times(rank, sums),
          .gaps = gap_times(rank, sums)};
}

}  // namespace stepscope::analyzer
