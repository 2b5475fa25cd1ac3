#include "exporters/formats/pieces/long_model.h"

#include <algorithm>
#include <set>
#include <utility>

#include "trace/merge/parts.h"

namespace stepscope::exporters {
namespace {

using trace::SourceId;

constexpr std::size_t chunks_per_piece = 32;

bool is_companion(trace::Source& source) { return trace::Part{&source}.is_companion(); }

}  // namespace

void LongModelBuilder::take(trace::AnyEvent event) {
  std::visit(
      [this]<class Event>(const Event* added) {
        if constexpr (std::is_same_v<Event, trace::Step>) {
          builder_.add(*added);
        } else {
          const auto source = static_cast<std::size_t>(catalog().source_of(*added));
          if (source >= held_.size()) held_.resize(source + 1);
          array_of_type<Event>(held_[source]).push_back(*added);
          if (trace::is_detail<Event> && ++held_detail_ > 2 * piece_size_) write_held_detail();
        }
      },
      event);
}

void LongModelBuilder::write_held_detail() {
  if (!detail_) detail_ = std::make_unique<DetailFile>();
  const std::size_t chunk_size = std::max<std::size_t>(piece_size_ / chunks_per_piece, 1);
  for (std::size_t source = 0; source < held_.size(); ++source) {
    DetailTypes::for_each([&]<class Event>() {
      std::vector<Event>& events = array_of_type<Event>(held_[source]);
      for (std::span<const Event> rest = events; !rest.empty();) {
        const std::span<const Event> chunk = rest.first(std::min(rest.size(), chunk_size));
        detail_->append(static_cast<SourceId>(source), chunk);
        rest = rest.subspan(chunk.size());
      }
      // Sources may come one after another, and only a busy one has use for its room again.
      if (events.size() < events.capacity() / 4) events = std::vector<Event>{};
      events.clear();
    });
  }
  held_detail_ = 0;
}

void LongModelBuilder::add_written_detail() {
  for (std::size_t source = 0; source < held_.size(); ++source) {
    DetailTypes::for_each([&]<class Event>() {
      for (const Chunk<Event>& chunk : detail_->chunks<Event>(static_cast<SourceId>(source))) {
        for (const Event& event : detail_->read(chunk)) builder_.add(event);
      }
    });
  }
}

// The first and the last of each array are enough to place a source on the job's clock, and to tell
// whether it repeats another or belongs to another attempt.
void LongModelBuilder::add_outermost_events() {
  for (std::size_t source = 0; source < held_.size(); ++source) {
    DetailTypes::for_each([&]<class Event>() {
      const auto chunks = detail_->chunks<Event>(static_cast<SourceId>(source));
      if (chunks.empty()) return;
      const auto add_least = [&](auto key_of_chunk, auto key_of_event) {
        const std::vector<Event> events = detail_->read(std::ranges::min(chunks, {}, key_of_chunk));
        builder_.add(std::ranges::min(events, {}, key_of_event));
      };
      add_least([](const Chunk<Event>& chunk) { return chunk.time.start_ns; },
                [](const Event& event) { return time_of(event); });
      add_least([](const Chunk<Event>& chunk) { return -chunk.time.end_ns; },
                [](const Event& event) { return -(time_of(event) + duration_of(event)); });
    });
  }
}

// Does to the file what the builder has done to the outermost events, and takes those out again.
void LongModelBuilder::place_detail(trace::Model& model) {
  std::set<SourceId> kept;
  for (trace::RankEvents& rank : model.ranks) {
    DetailTypes::for_each([&]<class Event>() {
      for (const Event& event : array_of_type<Event>(rank))
        kept.insert(model.catalog.source_of(event));
      array_of_type<Event>(rank).clear();
    });
  }
  for (std::size_t index = 0; index < held_.size(); ++index) {
    const auto id = static_cast<SourceId>(index);
    if (kept.contains(id)) {
      detail_->shift(id, model.catalog.sources[id].clock_base_ns - model.origin_ns.value_or(0));
    } else {
      detail_->forget(id);
    }
  }
}

LongModel LongModelBuilder::finish() && {
  builder_.catalog() = std::move(catalog());
  // Where a memory snapshot and a trace overlap, the builder chooses among their events.
  if (detail_ && std::ranges::any_of(builder_.catalog().sources, is_companion)) {
    add_written_detail();
    detail_.reset();
  }
  if (detail_) {
    write_held_detail();
    add_outermost_events();
  }
  for (trace::RankEvents& held : held_) {
    const auto hand_over = [this](auto& events) {
      for (const auto& event : std::exchange(events, {})) builder_.add(event);
    };
    for_each_array(hand_over, held);
  }
  trace::Model model = std::move(builder_).finish();
  if (detail_) place_detail(model);
  return {std::move(model), std::move(detail_)};
}

}  // namespace stepscope::exporters
