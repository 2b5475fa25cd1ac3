// The rows of one rank's timeline.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analyzer/link/linked_rank.h"
#include "viewer/model/lane.h"
#include "viewer/model/memory_curve.h"
#include "viewer/model/series.h"

namespace stepscope::viewer {

struct Track {
  // In the order in which they are shown.
  enum class Kind : std::uint8_t {
    steps,
    compiles,
    loop_thread,
    stream,
    memory,
    other_thread,
    counter,
    python_frames,
  };

  bool is_plot() const { return kind == Kind::memory || kind == Kind::counter; }
  // Of the events in its lanes.
  EventType event_type() const;

  Kind kind = Kind::steps;
  std::string name;
  std::vector<Lane> lanes;
  std::size_t plot = 0;  // In Tracks::memory or Tracks::counters.
};

class Tracks {
 public:
  struct Place {
    std::size_t track = 0;
    std::size_t lane = 0;
    std::size_t in_lane = 0;
  };

  explicit Tracks(const analyzer::LinkedRank& rank);

  std::size_t track_of(EventType type, std::uint32_t event) const;
  Place place_of(EventType type, std::uint32_t event) const;

  std::vector<Track> all;  // The first is that of the steps, even if there are none.
  std::vector<MemoryCurve> memory;
  std::vector<Series> counters;

 private:
  using StreamKey = std::pair<trace::DeviceId, std::int64_t>;

  std::size_t slot_of(const trace::Span& span) const;
  void add_threads(Track::Kind kind, std::vector<LanePacker>& slots);
  void add_streams();
  void add_counters();

  const analyzer::LinkedRank& rank_;
  std::vector<std::size_t> tracks_by_slot_;  // A thread has two: its spans and its Python frames.
  std::map<StreamKey, std::size_t> tracks_by_stream_;
};

}  // namespace stepscope::viewer
