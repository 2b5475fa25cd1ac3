// What the user is looking at. All tabs share it, which is how one leads to another.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "viewer/model/baseline.h"
#include "viewer/model/tab.h"
#include "viewer/model/time_view.h"
#include "viewer/model/timeline/evidence.h"
#include "viewer/model/timeline/search.h"
#include "viewer/model/timeline/track_layout.h"

namespace stepscope::viewer {

class Focus {
 public:
  explicit Focus(const Document& opened);

  // Goes on where the user was in an earlier reading of the same job.
  void take_over(const Focus& earlier);

  const RankView& rank_view() const { return document.ranks[rank]; }

  // One event or one range is selected, or nothing.
  void select(const EventRef& event);
  void select(const Interval& time);
  void select_neighbour(Direction direction);
  void zoom_to_selection();
  // Lets go of the selection or, if there is none, of whatever stands out.
  void release();

  // By the numbers of the rank and the step. A step goes to the timeline.
  struct RankChoice {
    std::int64_t rank = 0;
    std::optional<std::int64_t> step;
  };
  // A rank that the document does not hold is `wanted`, until one that does takes over.
  void choose(const RankChoice& choice);

  // These go to the timeline.
  void go_to(const EventRef& event);
  void go_to(const analyzer::Finding& finding);
  void go_to_instance(Direction direction);
  void go_to_match(Direction direction);
  void go_to_first_match_of(std::string query);

  // What stands out on that rank, or null.
  const Highlight* highlight_of(std::size_t place);

  const Document& document;
  Tab tab = Tab::overview;
  std::size_t rank;  // For the tabs that show one.
  std::optional<RankChoice> wanted;
  TimeView view;
  TrackLayout layout;
  std::optional<EventRef> selected;
  std::optional<Interval> range;
  Search search;
  std::optional<Evidence> evidence;
  bool shows_critical_path = false;
  std::shared_ptr<const Baseline> baseline;  // It stays when another run is opened.

  struct Instant {
    std::size_t curve = 0;  // In Tracks::memory.
    std::size_t level = 0;

    bool operator==(const Instant&) const = default;
  };
  // Whose allocations the memory tab lists, by rank. At first the peak's.
  std::vector<std::optional<Instant>> instants;

 private:
  void take_over_view(const Focus& earlier);
  void reveal(const EventRef& event);
  void keep_in_sight(const EventRef& event);
  void show_around(const Interval& time, bool needs_whole_step = false);
  void show_instance();

  std::vector<std::optional<Highlight>> critical_paths_;  // By rank, once asked for.
};

}  // namespace stepscope::viewer
