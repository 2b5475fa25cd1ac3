#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyzer/metrics/host/stack_bars.h"
#include "analyzer/metrics/metrics.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;

// Events shorter than this part of the timeline are folded, which bounds the size of a page.
constexpr std::int64_t resolution = 4000;
constexpr int max_depth = 10;
constexpr std::size_t most_sampled_threads = 4;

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
  std::vector<trace::Step> steps;
  std::ranges::copy_if(rank.steps, std::back_inserter(steps), &trace::Step::has_detail);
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

std::string lane_name(const trace::Thread& thread) {
  return thread.name.empty() ? fmt::format("thread {}", thread.tid) : thread.name;
}

void add_thread_lanes(const LinkedRank& rank, Timeline& timeline) {
  std::map<trace::ThreadId, LaneBuilder> lanes;
  for (const trace::Span& span : rank.events.spans) {
    if (!overlaps(span, timeline.time) || rank.site(span).kind == Kind::frame) continue;
    auto lane = lanes.find(span.thread);
    if (lane == lanes.end()) {
      std::string name = lane_name(rank.catalog.threads[span.thread]);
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

// The loop's threads, and then those that were awake the longest.
void add_sampled_lanes(const LinkedRank& rank, Timeline& timeline) {
  struct Sampled {
    bool is_loop = false;
    std::int64_t awake_ns = 0;
    Lane lane;
  };
  std::map<trace::ThreadId, Sampled> by_thread;
  for (const StackBar& bar : stack_bars(rank.stacks, ShownFrames::telling, timeline.time)) {
    const std::int64_t shown_ns = timeline.time.overlap_ns(interval_of(bar));
    // Folded samples say nothing of this step.
    if (bar.is_folded || shown_ns <= timeline.time.duration_ns() / resolution) continue;
    Sampled& thread = by_thread[bar.thread];
    if (bar.is_state() && bar.state != trace::ThreadState::sleeping) thread.awake_ns += shown_ns;
    thread.lane.bars.push_back(
        {.time = interval_of(bar),
         .depth = bar.depth,
         .name = brief_name(bar, rank.stacks),
         .detail = rank.stacks.place_of(bar.frame),
         .kind = Kind::frame,
         .role = bar.is_collecting ? trace::Role::garbage_collection : trace::Role::none,
         .state = bar.is_state() ? std::optional{bar.state} : std::nullopt,
         .is_users = rank.stacks.frames[bar.frame].users == bar.frame});
  }
  std::vector<Sampled> shown;
  for (auto& [id, thread] : by_thread) {
    thread.is_loop = rank.loop_threads[static_cast<std::size_t>(id)];
    thread.lane.name = "Python stacks of " + lane_name(rank.catalog.threads[id]) +
                       ". Each sample is drawn until the next.";
    if (thread.is_loop || thread.awake_ns > 0) shown.push_back(std::move(thread));
  }
  std::ranges::stable_sort(shown, std::ranges::greater{}, [](const Sampled& each) {
    return std::pair{each.is_loop, each.awake_ns};
  });
  for (Sampled& each : shown | std::views::take(most_sampled_threads))
    timeline.lanes.push_back(std::move(each.lane));
}

}  // namespace

Timeline median_step_timeline(const LinkedRank& rank) {
  Timeline timeline = choose_time(rank);
  add_thread_lanes(rank, timeline);
  add_stream_lanes(rank, timeline);
  if (rank.stacks.is_sampled) add_sampled_lanes(rank, timeline);
  return timeline;
}

}  // namespace stepscope::analyzer
