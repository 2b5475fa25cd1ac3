#include "exporters/formats/chrome/readings.h"

#include <fmt/format.h>

#include <cmath>
#include <unordered_set>

#include "analyzer/metrics/host/machine_curves.h"
#include "analyzer/metrics/host/stack_bars.h"
#include "exporters/formats/pieces/rank_pieces.h"

namespace stepscope::exporters::chrome {
namespace {

using analyzer::LinkedRank;

// The importer passes over this category.
constexpr std::string_view for_people = "stepscope_view";

void write_samples(const LinkedRank& rank, const Interval& window, Tracks& tracks,
                   EventList& events) {
  std::unordered_set<trace::TextId> written;
  for (std::size_t at = 0; at < rank.events.stacks.size(); ++at) {
    const trace::StackSample& sample = rank.events.stacks[at];
    const std::optional<Interval> time = part_in(window, interval_of(sample));
    if (!time) continue;
    Members facts;
    facts.number("duration_ns", time->duration_ns())
        .number("weight_ns", rank.stacks.samples[at].weight_in(window))
        .number("count", sample.count)
        .text("state", name_of(sample.state))
        .number("stack", static_cast<std::int64_t>(sample.stack));
    if (written.insert(sample.stack).second) facts.text("frames", rank.catalog[sample.stack]);
    if (sample.growth_bytes != 0) facts.any_number("growth_bytes", sample.growth_bytes);
    if (sample.holds_gil) facts.json("holds_gil", "true");
    if (sample.is_collecting) facts.json("is_collecting", "true");
    events.metadata("stepscope_sample", tracks.of(sample.thread), facts, time->start_ns);
  }
}

void write_frames(const LinkedRank& rank, const Interval& window, Tracks& tracks,
                  EventList& events) {
  for (const analyzer::StackBar& bar :
       stack_bars(rank.stacks, analyzer::ShownFrames::all, window)) {
    const std::optional<Interval> time = part_in(window, interval_of(bar));
    if (!time) continue;
    Members facts;
    if (!bar.is_state()) facts.text("file", rank.stacks.frames[bar.frame].file);
    if (bar.is_folded) facts.json("folded", "true");
    const Track track = tracks.of_samples(bar.thread, bar.is_state() ? "state" : "Python");
    events.complete({for_people, brief_name(bar, rank.stacks), track, time->start_ns},
                    time->duration_ns(), facts);
  }
}

void write_machine(const LinkedRank& rank, const Interval& window, Tracks& tracks,
                   EventList& events) {
  for (const trace::CounterSample& sample : rank.events.counters) {
    if (sample.unit == trace::TextId{} || !std::isfinite(sample.value) ||
        !window.contains(sample.time_ns))
      continue;
    events.metadata("stepscope_reading", tracks.of(sample.thread),
                    Members{}
                        .text("counter", rank.catalog[sample.name])
                        .json("value", fmt::format("{}", sample.value))
                        .text("unit", rank.catalog[sample.unit])
                        .number("gpu", sample.gpu),
                    sample.time_ns);
  }
  for (const analyzer::MachineCurve& curve : machine_curves(rank)) {
    const std::string name = fmt::format("{} ({})", curve.title, curve.unit);
    const Track track = tracks.of_steps(rank.steps.empty() ? rank.events.sources.front()
                                                           : rank.steps.back().source);
    for (const auto& [time_ns, value] : curve.points) {
      if (window.contains(time_ns))
        events.counter({for_people, name, track, time_ns}, fmt::format("{:.6g}", value));
    }
  }
}

}  // namespace

void write_readings(const LinkedRank& rank, const Interval& window, Tracks& tracks,
                    EventList& events) {
  write_samples(rank, window, tracks, events);
  if (rank.stacks.is_sampled) write_frames(rank, window, tracks, events);
  write_machine(rank, window, tracks, events);
}

}  // namespace stepscope::exporters::chrome
