#include "exporters/formats/pieces/rank_pieces.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/sort.h"
#include "exporters/formats/pieces/gpu_queue.h"

namespace stepscope::exporters {

using trace::MemoryEvent;
using trace::SourceId;
using trace::Span;
using trace::Step;

RankPieces::RankPieces(const trace::Catalog& catalog, const trace::RankEvents& events,
                       const DetailFile* detail, trace::StepRange range, std::size_t piece_size)
    : catalog_{catalog}, events_{events}, detail_{detail} {
  if (detail != nullptr && !has_uncategorized_memory()) find_cuts(piece_size);
  const bool reads_whole = detail != nullptr && !is_divided();
  if (reads_whole) {
    whole_ = events;
    DetailTypes::for_each(
        [&]<class Event>() { array_of_type<Event>(whole_) = read<Event>(all_time); });
  }
  summary_.emplace(catalog, reads_whole ? whole_ : events, range);
  if (range != trace::StepRange{}) window_ = summary_->window;
}

bool RankPieces::has_uncategorized_memory() const {
  return std::ranges::any_of(events_.sources, [this](SourceId id) {
    return catalog_.sources[id].categories == trace::Provenance::none &&
           !detail_->chunks<MemoryEvent>(id).empty();
  });
}

void RankPieces::find_cuts(std::size_t piece_size) {
  std::vector<std::pair<std::int64_t, std::size_t>> counts_by_time;
  for (const SourceId id : events_.sources) {
    DetailTypes::for_each([&]<class Event>() {
      for (const Chunk<Event>& chunk : detail_->chunks<Event>(id))
        counts_by_time.emplace_back(chunk.last_start_ns, chunk.count);
    });
  }
  std::ranges::sort(counts_by_time);
  auto next = counts_by_time.begin();
  std::size_t count = 0;
  for (std::size_t at = 1; at < events_.steps.size(); ++at) {
    const Step& before = events_.steps[at - 1];
    const std::int64_t start_ns = events_.steps[at].start_ns;
    for (; next != counts_by_time.end() && next->first < start_ns; ++next) count += next->second;
    // A marker that is shorter than the gap after it may only tick, with the work in that gap.
    if (count < piece_size || start_ns - before.end_ns() >= before.duration_ns) continue;
    cuts_ns_.push_back(start_ns);
    count = 0;
  }
}

template <class Event>
std::vector<Event> RankPieces::read(const Interval& time) const {
  std::vector<Event> events;
  for (const SourceId id : events_.sources) {
    for (const Chunk<Event>& chunk : detail_->chunks<Event>(id)) {
      if (chunk.time.overlap_ns(time) == 0) continue;
      for (const Event& event : detail_->read(chunk)) {
        if (part_in(time, {time_of(event), time_of(event) + duration_of(event)}))
          events.push_back(event);
      }
    }
  }
  sort_nearly_sorted(std::span{events}, [](const Event& event) {
    return std::pair{time_of(event), -duration_of(event)};
  });
  return events;
}

// With the one before, in which a GPU event that has no launch may have begun.
std::vector<Step> RankPieces::steps_around(const Interval& time) const {
  const std::vector<Step>& steps = events_.steps;
  auto first = std::ranges::lower_bound(steps, time.start_ns, {}, &Step::start_ns);
  if (first != steps.begin()) --first;
  return {first, std::ranges::lower_bound(steps, time.end_ns, {}, &Step::start_ns)};
}

// As Allocations::source_ends_ns, but of the whole rank.
std::vector<std::int64_t> RankPieces::find_source_ends() const {
  std::vector<std::int64_t> ends_ns(catalog_.sources.size());
  const auto extend = [&](SourceId id, std::int64_t time_ns) {
    std::int64_t& end_ns = ends_ns[static_cast<std::size_t>(id)];
    end_ns = std::max(end_ns, time_ns);
  };
  for (const Step& step : events_.steps) extend(step.source, step.end_ns());
  for (const SourceId id : events_.sources) {
    for (const auto& chunk : detail_->chunks<Span>(id)) extend(id, chunk.time.end_ns - 1);
    for (const auto& chunk : detail_->chunks<MemoryEvent>(id)) extend(id, chunk.time.end_ns - 1);
  }
  return ends_ns;
}

void RankPieces::for_each(With with, const std::function<void(const Piece&)>& visit) const {
  if (!is_divided()) {
    visit({*summary_, window_});
    return;
  }
  const std::vector<std::int64_t> source_ends_ns = find_source_ends();
  GpuQueue queue{catalog_, *detail_, events_.sources};
  bool is_first = true;
  for (std::size_t at = 0;; ++at) {
    const Interval time{at == 0 ? start_of_time_ns : cuts_ns_[at - 1],
                        at == cuts_ns_.size() ? end_of_time_ns : cuts_ns_[at]};
    const bool leads_up = time.end_ns <= window_.start_ns;
    const bool is_last = time.end_ns >= window_.end_ns;
    trace::RankEvents events{.rank = events_.rank,
                             .sources = events_.sources,
                             .facts = events_.facts,
                             .memory = read<MemoryEvent>(time),
                             .steps = steps_around(time)};
    if (with == With::all_events) {
      std::vector<Span> spans = read<Span>(time);
      std::vector<trace::GpuEvent> gpu = queue.take(spans, time, is_last);
      if (!leads_up) {
        events.spans = std::move(spans);
        events.gpu = std::move(gpu);
      }
    }
    analyzer::LinkedRank rank{catalog_, events};
    rank.allocations.source_ends_ns = source_ends_ns;
    if (leads_up) {
      visit({rank, {}, false, false});
      continue;
    }
    const Interval own{std::max(time.start_ns, window_.start_ns),
                       std::min(time.end_ns, window_.end_ns)};
    visit({rank, own, std::exchange(is_first, false), is_last});
    if (is_last) return;
  }
}

}  // namespace stepscope::exporters
