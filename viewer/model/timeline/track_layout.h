// Which tracks are shown where. Lengths are in the heights of one lane.
#pragma once

#include <optional>
#include <vector>

#include "viewer/model/document.h"

namespace stepscope::viewer {

struct TrackRef {
  std::size_t rank = 0;
  std::size_t track = 0;

  bool operator==(const TrackRef&) const = default;
};

class TrackLayout {
 public:
  struct Row {
    TrackRef track;
    float top = 0;
    float height = 0;
  };
  struct Rows : std::vector<Row> {
    float height() const { return empty() ? 0 : back().top + back().height + gap; }
  };

  static constexpr float gap = 0.3F;  // Between two tracks.

  explicit TrackLayout(const Document& document);

  // What was pinned or collapsed in an earlier reading of the same job stays so.
  void take_over(const TrackLayout& earlier);

  const Rows& pinned() const { return pinned_; }
  const Rows& scrolling() const { return scrolling_; }

  // In a job of several ranks, a rank's steps are its heading, and collapse all of it.
  bool is_heading(const TrackRef& track) const;
  bool can_collapse(const TrackRef& track) const;
  bool is_collapsed(const TrackRef& track) const { return state(track).is_collapsed; }
  bool is_pinned(const TrackRef& track) const { return state(track).is_pinned; }
  void toggle_collapsed(const TrackRef& track);
  void toggle_pinned(const TrackRef& track);

  // Opens whatever hides that lane, or all of the track, and has the next scroll_by go to it.
  void reveal(const TrackRef& track, std::optional<std::size_t> lane);
  // `room` is the height in which the scrolling rows are seen.
  void scroll_by(float amount, float room);
  float scroll() const { return scroll_; }

 private:
  struct State {
    bool is_collapsed = false;
    bool is_pinned = false;
  };
  struct Wanted {
    float top;
    float bottom;
  };

  const Track& track_at(const TrackRef& track) const {
    return document_.ranks[track.rank].tracks->all[track.track];
  }
  const State& state(const TrackRef& track) const { return states_[track.rank][track.track]; }
  float height_of(const TrackRef& track) const;
  void arrange();

  const Document& document_;
  std::vector<std::vector<State>> states_;
  Rows pinned_;
  Rows scrolling_;
  float scroll_ = 0;
  std::optional<Wanted> wanted_;
};

}  // namespace stepscope::viewer
