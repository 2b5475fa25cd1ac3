#include "viewer/model/timeline/track_layout.h"

#include <algorithm>
#include <utility>

namespace stepscope::viewer {
namespace {

constexpr float memory_height = 5;
constexpr float counter_height = 2.5F;
constexpr float machine_height = 2;
constexpr std::size_t most_ranks_in_full = 2;

}  // namespace

TrackLayout::TrackLayout(const Document& document) : document_{document} {
  const bool is_crowded = document.ranks.size() > most_ranks_in_full;
  for (const RankView& rank : document.ranks) {
    std::vector<State>& states = states_.emplace_back();
    for (const Track& track : rank.tracks->all) {
      const bool is_steps = track.kind == Track::Kind::steps;
      states.push_back(
          {.is_collapsed = track.starts_collapsed || (is_crowded && !is_steps),
           .is_pinned = is_steps && document.ranks.size() == 1 && !track.lanes.empty()});
    }
  }
  arrange();
}

void TrackLayout::take_over(const TrackLayout& earlier) {
  for (std::size_t rank = 0; rank < states_.size(); ++rank) {
    const std::int64_t number = document_.model.ranks[rank].rank;
    if (!earlier.document_.holds(number)) continue;
    const std::size_t before = earlier.document_.place_of_rank(number);
    const std::vector<Track>& known = earlier.document_.ranks[before].tracks->all;
    for (std::size_t track = 0; track < states_[rank].size(); ++track) {
      const auto same = std::ranges::find(known, track_at({rank, track}).name, &Track::name);
      if (same != known.end()) states_[rank][track] = earlier.states_[before][same - known.begin()];
    }
  }
  scroll_ = earlier.scroll_;
  arrange();
}

bool TrackLayout::is_heading(const TrackRef& track) const {
  return track.track == 0 && states_.size() > 1;
}

bool TrackLayout::can_collapse(const TrackRef& track) const {
  return is_heading(track) || track_at(track).is_plot() || track_at(track).lanes.size() > 1;
}

float TrackLayout::height_of(const TrackRef& track) const {
  const Track& shown = track_at(track);
  if (is_collapsed(track)) return 1;
  if (shown.kind == Track::Kind::machine) return machine_height;
  if (shown.is_plot()) return shown.kind == Track::Kind::memory ? memory_height : counter_height;
  return std::max(static_cast<float>(shown.lanes.size()), 1.0F);
}

void TrackLayout::arrange() {
  pinned_.clear();
  scrolling_.clear();
  for (std::size_t rank = 0; rank < states_.size(); ++rank) {
    const bool is_shut = is_heading({rank, 0}) && is_collapsed({rank, 0});
    for (TrackRef track{rank, 0}; track.track < states_[rank].size(); ++track.track) {
      const bool is_empty = !track_at(track).is_plot() && track_at(track).lanes.empty();
      if (!is_heading(track) && !is_pinned(track) && (is_shut || is_empty)) continue;
      Rows& rows = is_pinned(track) ? pinned_ : scrolling_;
      rows.push_back({track, rows.height(), height_of(track)});
    }
  }
}

void TrackLayout::toggle_collapsed(const TrackRef& track) {
  if (can_collapse(track)) states_[track.rank][track.track].is_collapsed = !is_collapsed(track);
  arrange();
}

void TrackLayout::toggle_pinned(const TrackRef& track) {
  states_[track.rank][track.track].is_pinned = !is_pinned(track);
  arrange();
}

void TrackLayout::reveal(const TrackRef& track, std::optional<std::size_t> lane) {
  if (!is_pinned(track)) states_[track.rank].front().is_collapsed = false;
  if (lane != 0) states_[track.rank][track.track].is_collapsed = false;
  arrange();
  const auto row = std::ranges::find(scrolling_, track, &Row::track);
  if (row == scrolling_.end()) return;
  const float top = row->top + static_cast<float>(lane.value_or(0));
  wanted_ = {top, lane ? top + 1 : top + row->height};
}

void TrackLayout::scroll_by(float amount, float room) {
  scroll_ += amount;
  if (const auto wanted = std::exchange(wanted_, std::nullopt)) {
    if (wanted->top < scroll_ || wanted->bottom > scroll_ + room)
      scroll_ = std::min(wanted->top, (wanted->top + wanted->bottom - room) / 2);
  }
  scroll_ = std::clamp(scroll_, 0.0F, std::max(scrolling_.height() - room, 0.0F));
}

}  // namespace stepscope::viewer
