#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyzer/metrics/metrics.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;

// Events shorter than this part of the timeline are folded, which bounds the size of a page.
constexpr std::int64_t resolution = 4000;
constexpr int max_depth = 10;

class LaneBuilder {
 public:
  LaneBuilder(std::string name, Interval time) : lane_{.name = std::move(name)}, time_{time} {}

  // Returns the bar to be named, or null if the event is not drawn by itself.
  Bar* add(std::int64_t start_ns, std::int64_t end_ns) {
    while (!open_.empty() && open_.back().end_ns <= start_ns) open_.pop_back();
    const int depth = static_cast<int>(open_.size());
    const std::int64_t shortest_ns = time_.duration_ns() / resolution;
    const bool is_short = end_ns - start_ns < shortest_ns;
    const bool is_hidden = depth >= max_depth || (!open_.empty() && open_.back().is_short);
    open_.push_back({end_ns, is_short});
    if (is_hidden) return nullptr;

    std::optional<std::size_t>& run = short_runs_[depth];
    if (is_short && run && start_ns - lane_.bars[*run].time.end_ns < shortest_ns) {
      lane_.bars[*run].time.end_ns = end_ns;
      ++lane_.bars[*run].event_count;
      return nullptr;
    }
    run = is_short ? std::optional{lane_.bars.size()} : std::nullopt;
    return &lane_.bars.emplace_back(Bar{.time = {start_ns, end_ns}, .depth = depth});
  }

  Lane finish() && { return std::move(lane_); }

 private:
  struct Open {
    std::int64_t end_ns;
    bool is_short;
  };

  Lane lane_;
  Interval time_;
  std::vector<Open> open_;
  std::array<std::optional<std::size_t>, max_depth> short_runs_;
};

Timeline choose_time(const LinkedRank& rank) {
  std::vector<trace::Step> steps = rank.steps;
  std::erase_if(steps, [](const trace::Step& step) { return !step.has_detail; });
  if (!steps.empty()) {
    const auto median = steps.begin() + (std::ssize(steps) - 1) / 2;
    std::ranges::nth_element(steps, median, {}, &trace::Step::duration_ns);
    return {.step_number = median->number, .time = {median->start_ns, median->end_ns()}};
  }
  Interval all{rank.window.end_ns, 0};
  const auto extend = [&](const auto& event) {
    all = {std::min(all.start_ns, event.start_ns), std::max(all.end_ns, event.end_ns())};
  };
  for (const SpanIndex index : rank.selected_spans()) extend(rank.events.spans[index]);
  for (const std::size_t index : rank.selected_gpu_events()) extend(rank.events.gpu[index]);
  return {.time = all.duration_ns() > 0 ? all : Interval{}};
}

bool overlaps(const auto& event, Interval time) {
  return event.start_ns < time.end_ns && event.end_ns() > time.start_ns;
}

void describe(Bar& bar, const LinkedRank& rank, const auto& event, std::string detail) {
  bar.name = rank.name(event);
  bar.detail = std::move(detail);
  bar.kind = rank.site(event).kind;
  bar.role = rank.site(event).role;
}

std::string detail_of(const trace::Span& span, const trace::Catalog& catalog) {
  const std::string_view module = catalog[span.module];
  const std::string_view shapes = catalog[catalog[span.arguments].shapes];
  return fmt::format("{}{}{}", module, module.empty() || shapes.empty() ? "" : " ", shapes);
}

void add_thread_lanes(const LinkedRank& rank, Timeline& timeline) {
  std::map<trace::ThreadId, LaneBuilder> lanes;
  for (const trace::Span& span : rank.events.spans) {
    if (!overlaps(span, timeline.time) || rank.site(span).kind == Kind::frame) continue;
    auto lane = lanes.find(span.thread);
    if (lane == lanes.end()) {
      const trace::Thread& thread = rank.catalog.threads[span.thread];
      std::string name = thread.name.empty() ? fmt::format("thread {}", thread.tid) : thread.name;
      lane = lanes.try_emplace(span.thread, std::move(name), timeline.time).first;
    }
    if (Bar* bar = lane->second.add(span.start_ns, span.end_ns())) {
      describe(*bar, rank, span, detail_of(span, rank.catalog));
    }
  }
  for (auto& [thread, lane] : lanes) timeline.lanes.push_back(std::move(lane).finish());
}

void add_stream_lanes(const LinkedRank& rank, Timeline& timeline) {
  std::map<std::pair<trace::DeviceId, std::int64_t>, LaneBuilder> lanes;
  for (std::size_t index = 0; index < rank.events.gpu.size(); ++index) {
    const trace::GpuEvent& event = rank.events.gpu[index];
    if (!overlaps(event, timeline.time) || !trace::is_gpu_work(rank.site(event).kind)) continue;
    auto lane = lanes.find({event.device, event.stream});
    if (lane == lanes.end()) {
      const std::string device = rank.catalog.devices[event.device].label();
      lane = lanes
                 .try_emplace({event.device, event.stream},
                              fmt::format("{} stream {}", device, event.stream), timeline.time)
                 .first;
    }
    if (Bar* bar = lane->second.add(event.start_ns, event.end_ns())) {
      const SpanIndex op = rank.launches[index].op;
      describe(
          *bar, rank, event,
          op == no_span ? "" : fmt::format("launched by {}", rank.name(rank.events.spans[op])));
    }
  }
  for (auto& [stream, lane] : lanes) timeline.lanes.push_back(std::move(lane).finish());
}

}  // namespace

Timeline median_step_timeline(const LinkedRank& rank) {
  Timeline timeline = choose_time(rank);
  add_thread_lanes(rank, timeline);
  add_stream_lanes(rank, timeline);
  return timeline;
}

}  // namespace stepscope::analyzer
