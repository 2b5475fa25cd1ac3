// A trace in memory: one array per type of event and rank, in time order, on one clock.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "trace/model/sink.h"

namespace stepscope::trace {

struct RankEvents {
  // Of the events that make up most of a trace.
  std::size_t count() const { return spans.size() + gpu.size() + memory.size(); }

  std::int64_t rank = 0;
  std::vector<SourceId> sources;
  SourceFacts facts;        // Of all of its sources.
  std::vector<Span> spans;  // Of two that start together, the longer comes first.
  std::vector<GpuEvent> gpu;
  std::vector<MemoryEvent> memory;
  std::vector<CounterSample> counters;
  std::vector<Step> steps;
  std::vector<Compile> compiles;
  std::vector<StackSample> stacks;
};

template <class Event>
auto& array_of_type(auto& events) {
  auto arrays = std::tie(events.spans, events.gpu, events.memory, events.counters, events.steps,
                         events.compiles, events.stacks);
  constexpr bool is_const = std::is_const_v<std::remove_reference_t<decltype(events)>>;
  return std::get<std::conditional_t<is_const, const std::vector<Event>, std::vector<Event>>&>(
      arrays);
}

// Calls `visit` with the same array of each RankEvents, once for each type of event.
void for_each_array(auto visit, auto&... events) {
  EventTypes::for_each([&]<class Event>() { visit(array_of_type<Event>(events)...); });
}

// What a rank's sources say of themselves, and how many of the chosen steps were read.
Health health_of(const Catalog& catalog, const RankEvents& events, const StepRange& steps = {});

struct Model {
  Catalog catalog;
  std::vector<RankEvents> ranks;          // By rank. Times count from the earliest event of all.
  std::optional<std::int64_t> origin_ns;  // The Unix time of that event, if there is any.
};

class ModelBuilder final : public Sink {
 public:
  void expect(SourceId source, const EventCounts& counts) override;
  void withdraw_steps(const Step& first) override;
  void set_gpu_done(const Step& step) override;

  Model finish() &&;

 private:
  void take(AnyEvent event) override;
  RankEvents& events_of(SourceId source);
  void merge_sources();

  std::vector<RankEvents> by_source_;
};

}  // namespace stepscope::trace
