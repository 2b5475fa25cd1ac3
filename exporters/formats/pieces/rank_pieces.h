// One rank of a long model, linked a few steps at a time.
//
// The rank is cut only where one step follows another, so that an operator is in one piece with its
// derivative. A piece has every span that reaches into its time, and so knows what was open around
// them. It has the GPU events that its spans launched, however late those ran. A rank without such
// steps is one piece, as is one whose memory categories must be inferred from all of its events.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "analyzer/link/linked_rank.h"
#include "exporters/formats/pieces/long_model.h"

namespace stepscope::exporters {

// What lies in the window of an event's time, which may be a moment.
inline std::optional<Interval> part_in(const Interval& window, const Interval& time) {
  if (!window.contains(time.start_ns) && window.overlap_ns(time) == 0) return std::nullopt;
  return Interval{std::max(time.start_ns, window.start_ns), std::min(time.end_ns, window.end_ns)};
}

struct Piece {
  const analyzer::LinkedRank& rank;
  // Spans and steps that begin in it are this piece's to write. It lies in the window, and is empty
  // for a piece that only leads up to that with its memory events.
  Interval time;
  bool is_first = true;  // Of those with any time.
  bool is_last = true;
};

class RankPieces {
 public:
  enum class With : std::uint8_t { all_events, memory_events };

  // `events` are one of a model's ranks. `detail` is null if they are whole.
  RankPieces(const trace::Catalog& catalog, const trace::RankEvents& events,
             const DetailFile* detail, trace::StepRange range,
             std::size_t piece_size = events_per_piece);
  RankPieces(const RankPieces&) = delete;
  RankPieces& operator=(const RankPieces&) = delete;

  // The selected steps, and all counters, compiles and samples. Detail too, unless it is divided.
  const analyzer::LinkedRank& summary() const { return *summary_; }
  // The time of the selected steps, or all time.
  const Interval& window() const { return window_; }
  bool is_excerpt() const { return window_ != all_time; }
  bool is_divided() const { return !cuts_ns_.empty(); }

  // In order of time, up to the window's end.
  void for_each(With with, const std::function<void(const Piece&)>& visit) const;

 private:
  void find_cuts(std::size_t piece_size);
  bool has_uncategorized_memory() const;
  // In the model's order. Spans need only reach into that time.
  template <class Event>
  std::vector<Event> read(const Interval& time) const;
  std::vector<trace::Step> steps_around(const Interval& time) const;
  std::vector<std::int64_t> find_source_ends() const;

  const trace::Catalog& catalog_;
  const trace::RankEvents& events_;
  const DetailFile* detail_;
  std::vector<std::int64_t> cuts_ns_;
  trace::RankEvents whole_;  // Of a rank that was in the file and cannot be cut.
  std::optional<analyzer::LinkedRank> summary_;
  Interval window_ = all_time;
};

}  // namespace stepscope::exporters
