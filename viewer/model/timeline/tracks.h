// The rows of one rank's timeline.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analyzer/link/linked_rank.h"
#include "analyzer/metrics/host/stack_bars.h"
#include "viewer/model/timeline/lane.h"
#include "viewer/model/timeline/memory_curve.h"
#include "viewer/model/timeline/series.h"

namespace stepscope::viewer {

struct Track {
  // In the order in which they are shown.
  enum class Kind : std::uint8_t {
    steps,
    compiles,
    stacks,  // Sampled ones. Those of other threads than the loop's come after the machine.
    loop_thread,
    stream,
    memory,
    machine,  // Its less wanted counters come last.
    other_thread,
    counter,
    python_frames,
  };

  bool is_plot() const {
    return kind == Kind::memory || kind == Kind::machine || kind == Kind::counter;
  }
  // Of the events in its lanes.
  EventType event_type() const;

  Kind kind = Kind::steps;
  std::string name;
  std::vector<Lane> lanes;
  std::size_t plot = 0;  // In Tracks::memory, Tracks::machine or Tracks::counters.
  bool starts_collapsed = false;
};

struct MachinePlot {
  // "1.5 cores", "11.2 GiB", "30 MiB/s"
  std::string format(double value) const;

  std::string title;
  std::string unit;
  Series series;
  std::int64_t end_ns = 0;
  bool is_main = false;
};

// Safe to draw.
std::string thread_name(const trace::Thread& thread);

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
  std::vector<MachinePlot> machine;
  std::vector<analyzer::StackBar> stack_bars;  // In order of their start.

 private:
  using StreamKey = std::pair<trace::DeviceId, std::int64_t>;

  std::size_t slot_of(const trace::Span& span) const;
  void add_threads(Track::Kind kind, std::vector<LanePacker>& slots);
  void add_streams();
  void add_counters();
  void add_stacks(bool of_loop);
  void add_machine(bool main_ones);

  const analyzer::LinkedRank& rank_;
  std::vector<std::size_t> tracks_by_slot_;  // A thread has two: its spans and its Python frames.
  std::map<StreamKey, std::size_t> tracks_by_stream_;
  std::map<trace::ThreadId, std::size_t> tracks_by_sampled_thread_;
};

}  // namespace stepscope::viewer
