#include "viewer/model/focus.h"

#include <algorithm>

#include "outline/outline.h"

namespace stepscope::viewer {
namespace {

Interval widened(const Interval& time, std::int64_t by_ns) {
  return {time.start_ns - by_ns, time.end_ns + by_ns};
}

}  // namespace

Focus::Focus(const Document& opened)
    : document{opened},
      rank{opened.place_of_rank(outline::featured_rank(opened.report)->rank)},
      view{opened.extent},
      layout{opened},
      search{opened, ""},
      critical_paths_(opened.ranks.size()) {
  for (const RankView& each : opened.ranks) {
    std::optional<Instant>& peak = instants.emplace_back();
    if (!each.tracks->memory.empty())
      peak = Instant{0, each.tracks->memory.front().total().extremes().highest};
  }
}

void Focus::take_over(const Focus& earlier) {
  tab = earlier.tab;
  rank = document.place_of_rank(earlier.rank_view().linked.events.rank);
  layout.take_over(earlier.layout);
  search = {document, earlier.search.query()};
  shows_critical_path = earlier.shows_critical_path;
  range = earlier.range;
  baseline = earlier.baseline;
  if (earlier.selected && earlier.selected->type == EventType::step) {
    const Interval time = rank_view().on_own_clock(earlier.document.time_of(*earlier.selected));
    if (const auto step = rank_view().step_at(time.start_ns + time.duration_ns() / 2))
      select(EventRef{rank, EventType::step, *step});
  }
  take_over_view(earlier);
  if (earlier.wanted) choose(*earlier.wanted);
}

// A view that reached the end moves on with it, and one of everything stays so.
void Focus::take_over_view(const Focus& earlier) {
  const Interval shown = earlier.view.destination();
  const Interval& before = earlier.document.extent;
  const bool reached_end = shown.end_ns >= before.end_ns;
  if (reached_end && shown.start_ns <= before.start_ns) return;
  const std::int64_t by_ns = reached_end ? document.extent.end_ns - before.end_ns : 0;
  view.show({shown.start_ns + by_ns, shown.end_ns + by_ns});
  view.arrive();
}

void Focus::choose(const RankChoice& choice) {
  wanted = document.holds(choice.rank) ? std::nullopt : std::optional{choice};
  if (wanted) return;
  rank = document.place_of_rank(choice.rank);
  layout.reveal({rank, 0}, std::nullopt);
  const std::vector<trace::Step>& steps = rank_view().linked.steps;
  const auto step = std::ranges::find(steps, choice.step, &trace::Step::number);
  if (step != steps.end())
    go_to(EventRef{rank, EventType::step, static_cast<std::uint32_t>(step - steps.begin())});
}

void Focus::select(const EventRef& event) {
  selected = event;
  range.reset();
  rank = event.rank;
}

void Focus::select(const Interval& time) {
  selected.reset();
  range = time;
}

void Focus::select_neighbour(Direction direction) {
  if (!selected) return;
  const Tracks& tracks = *document.ranks[selected->rank].tracks;
  const auto [track, lane, at] = tracks.place_of(selected->type, selected->index);
  const auto events = tracks.all[track].lanes[lane].events();
  if (direction == Direction::next ? at + 1 == events.size() : at == 0) return;
  selected->index = events[direction == Direction::next ? at + 1 : at - 1];
  keep_in_sight(*selected);
}

void Focus::zoom_to_selection() {
  if (!selected && !range) return;
  const Interval time = selected ? document.time_of(*selected) : *range;
  view.show(widened(time, time.duration_ns() / 20));
}

void Focus::release() {
  if (selected || range) {
    selected.reset();
    range.reset();
    return;
  }
  evidence.reset();
  search = {document, ""};
  shows_critical_path = false;
}

void Focus::reveal(const EventRef& event) {
  tab = Tab::timeline;
  select(event);
  const Tracks::Place place = rank_view().tracks->place_of(event.type, event.index);
  layout.reveal({event.rank, place.track}, place.lane);
}

// Keeps the zoom if the event can be seen at it.
void Focus::keep_in_sight(const EventRef& event) {
  const Interval time = document.time_of(event);
  const Interval shown = view.destination();
  constexpr std::int64_t smallest_share = 300;
  if (time.duration_ns() > shown.duration_ns() ||
      time.duration_ns() < shown.duration_ns() / smallest_share) {
    show_around(time);
  } else if (shown.overlap_ns(time) < time.duration_ns()) {
    view.show(widened(time, (shown.duration_ns() - time.duration_ns()) / 2));
  }
}

void Focus::show_around(const Interval& time, bool needs_whole_step) {
  const RankView& own = rank_view();
  const auto step = own.step_at(own.on_own_clock(time).start_ns);
  if (step && (needs_whole_step || time.duration_ns() == 0)) {
    const Interval whole = document.time_of({rank, EventType::step, *step});
    view.show(
        widened({whole.start_ns, std::max(whole.end_ns, time.end_ns)}, whole.duration_ns() / 20));
  } else {
    constexpr std::int64_t least_context_ns = 2000;
    view.show(widened(time, std::max(2 * time.duration_ns(), least_context_ns)));
  }
}

void Focus::go_to(const EventRef& event) {
  reveal(event);
  if (event.type == EventType::step) {
    zoom_to_selection();
  } else {
    keep_in_sight(event);
  }
}

void Focus::go_to(const analyzer::Finding& finding) {
  search = {document, ""};
  shows_critical_path = false;
  evidence = find_evidence(document, finding);
  show_instance();
}

void Focus::show_instance() {
  tab = Tab::timeline;
  rank = evidence->rank;
  if (evidence->instances.empty()) {
    selected.reset();
    range.reset();
    layout.reveal({rank, evidence->track.value_or(0)}, std::nullopt);
    view.fit();
    return;
  }
  const auto& [time, event] = evidence->instances[evidence->current];
  if (event) {
    reveal(*event);
  } else {
    select(time);
    const std::vector<Track>& tracks = rank_view().tracks->all;
    const auto loop = std::ranges::find(tracks, Track::Kind::loop_thread, &Track::kind);
    if (loop != tracks.end())
      layout.reveal({rank, static_cast<std::size_t>(loop - tracks.begin())}, std::nullopt);
  }
  show_around(time, evidence->needs_whole_step);
}

void Focus::go_to_instance(Direction direction) {
  if (!evidence || evidence->instances.empty()) return;
  const std::size_t count = evidence->instances.size();
  evidence->current = (evidence->current + (direction == Direction::next ? 1 : count - 1)) % count;
  show_instance();
}

void Focus::go_to_match(Direction direction) {
  const Interval shown = view.destination();
  const std::int64_t edge_ns = direction == Direction::next ? shown.start_ns : shown.end_ns;
  const auto match = selected && search.matches(*selected) ? search.from_event(*selected, direction)
                                                           : search.from_time(edge_ns, direction);
  if (match) go_to(*match);
}

void Focus::go_to_first_match_of(std::string query) {
  evidence.reset();
  search = {document, std::move(query)};
  const auto steady = rank_view().linked.steady.parts();
  const Interval from = steady.empty() ? document.extent : rank_view().on_job_clock(steady.front());
  tab = Tab::timeline;
  if (const auto match = search.from_time(from.start_ns, Direction::next)) go_to(*match);
}

const Highlight* Focus::highlight_of(std::size_t place) {
  if (shows_critical_path) {
    std::optional<Highlight>& path = critical_paths_[place];
    if (!path) path = critical_path_of(document.ranks[place]);
    return &*path;
  }
  const bool has_evidence = evidence && evidence->rank == place && !evidence->highlight.empty();
  return has_evidence ? &evidence->highlight : nullptr;
}

}  // namespace stepscope::viewer
