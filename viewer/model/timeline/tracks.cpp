#include "viewer/model/timeline/tracks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "analyzer/link/host/loop_samples.h"
#include "analyzer/metrics/host/machine_curves.h"
#include "analyzer/units.h"
#include "base/parallel.h"
#include "outline/printable.h"

namespace stepscope::viewer {
namespace {
using outline::printable;

std::vector<Lane> pack(const auto& events) {
  LanePacker packer;
  for (std::uint32_t at = 0; at < events.size(); ++at) packer.add(at, interval_of(events[at]));
  return std::move(packer).finish();
}

// A profiler's frames are spans, and have tracks as such.
std::vector<analyzer::StackBar> sampled_bars(const analyzer::Stacks& stacks) {
  if (!stacks.is_sampled) return {};
  std::vector<analyzer::StackBar> bars = stack_bars(stacks, analyzer::ShownFrames::telling);
  std::ranges::stable_sort(bars, {}, &analyzer::StackBar::start_ns);
  return bars;
}

std::vector<MachinePlot> machine_plots(const analyzer::LinkedRank& rank) {
  std::vector<MachinePlot> plots;
  for (const analyzer::MachineCurve& curve : machine_curves(rank)) {
    plots.push_back({curve.title, curve.unit, {}, curve.end_ns, curve.is_main});
    for (const auto& [time_ns, value] : curve.points) plots.back().series.append(time_ns, value);
  }
  return plots;
}

}  // namespace

std::string thread_name(const trace::Thread& thread) {
  if (!thread.name.empty()) return printable(thread.name);
  return thread.tid == trace::absent ? "thread" : fmt::format("thread {}", thread.tid);
}

std::string MachinePlot::format(double value) const {
  if (unit.starts_with("bytes"))
    return analyzer::format_bytes(std::llround(std::min(value, 0x1p62))) + unit.substr(5);
  std::string number = value >= 100 ? fmt::format("{:.0f}", value)
                                    : fmt::format("{:.3g}", std::round(value * 100) / 100);
  if (unit == "count") return number;
  if (unit == "%") return number + '%';
  if (unit == "C") return number + " °C";
  const bool is_one = number == "1" && (unit == "cores" || unit == "threads");
  return number + ' ' + unit.substr(0, unit.size() - (is_one ? 1 : 0));
}

EventType Track::event_type() const {
  switch (kind) {
    case Kind::steps: return EventType::step;
    case Kind::compiles: return EventType::compile;
    case Kind::stacks: return EventType::stack;
    case Kind::stream: return EventType::gpu;
    default: return EventType::span;
  }
}

Tracks::Tracks(const analyzer::LinkedRank& rank)
    : rank_{rank}, tracks_by_slot_(2 * rank.catalog.threads.size()) {
  std::vector<LanePacker> slots(tracks_by_slot_.size());
  const auto pack_spans = [&] {
    for (std::uint32_t at = 0; at < rank.events.spans.size(); ++at) {
      const trace::Span& span = rank.events.spans[at];
      slots[slot_of(span)].add(at, interval_of(span));
    }
  };
  run_together(rank.events.count(), {pack_spans, [&] { memory = memory_curves(rank); },
                                     [&] { stack_bars = sampled_bars(rank.stacks); }});
  machine = machine_plots(rank);

  all.push_back({Track::Kind::steps, "Steps", pack(rank.steps)});
  if (!rank.events.compiles.empty())
    all.push_back({Track::Kind::compiles, "Compiles", pack(rank.events.compiles)});
  add_stacks(true);
  add_threads(Track::Kind::loop_thread, slots);
  add_streams();
  for (std::size_t at = 0; at < memory.size(); ++at) {
    const std::string& device = memory[at].device;
    all.push_back({.kind = Track::Kind::memory,
                   .name = device.empty() ? "Memory" : "Memory on " + printable(device),
                   .plot = at});
  }
  add_machine(true);
  add_stacks(false);
  add_threads(Track::Kind::other_thread, slots);
  add_counters();
  add_machine(false);
  add_threads(Track::Kind::python_frames, slots);
}

std::size_t Tracks::slot_of(const trace::Span& span) const {
  const bool is_frame = rank_.site(span).kind == trace::Kind::frame;
  return 2 * static_cast<std::size_t>(span.thread) + (is_frame ? 1 : 0);
}

void Tracks::add_threads(Track::Kind kind, std::vector<LanePacker>& slots) {
  const bool wants_frames = kind == Track::Kind::python_frames;
  std::map<std::uint32_t, std::vector<Lane>> by_first_span;
  for (std::size_t thread = 0; thread < rank_.catalog.threads.size(); ++thread) {
    if (!wants_frames && rank_.loop_threads[thread] != (kind == Track::Kind::loop_thread)) continue;
    std::vector<Lane> lanes = std::move(slots[2 * thread + (wants_frames ? 1 : 0)]).finish();
    if (lanes.empty()) continue;
    const std::uint32_t first = lanes.front().events().front();
    by_first_span.emplace(first, std::move(lanes));
  }
  for (auto& [first, lanes] : by_first_span) {
    const trace::Span& span = rank_.events.spans[first];
    const std::string name = thread_name(rank_.catalog.threads[span.thread]);
    tracks_by_slot_[slot_of(span)] = all.size();
    all.push_back(
        {kind, wants_frames ? "Python, " + name : name, std::move(lanes), 0, wants_frames});
  }
}

void Tracks::add_streams() {
  struct Packers {
    LanePacker work;
    LanePacker notes;  // Ranges and syncs go below, so that a collapsed track shows the work.
  };
  std::map<StreamKey, Packers> streams;
  for (std::uint32_t at = 0; at < rank_.events.gpu.size(); ++at) {
    const trace::GpuEvent& event = rank_.events.gpu[at];
    auto& [work, notes] = streams[{event.device, event.stream}];
    (trace::is_gpu_work(rank_.site(event).kind) ? work : notes).add(at, interval_of(event));
  }
  for (auto& [key, packers] : streams) {
    std::string name = printable(rank_.catalog.devices[key.first].label());
    if (key.second != trace::absent) name += fmt::format(" stream {}", key.second);
    Track track{Track::Kind::stream, std::move(name), std::move(packers.work).finish()};
    for (Lane& lane : std::move(packers.notes).finish()) track.lanes.push_back(std::move(lane));
    tracks_by_stream_[key] = all.size();
    all.push_back(std::move(track));
  }
}

// A thread goes on in the track of an earlier one of its name, as a worker of each epoch does.
void Tracks::add_stacks(bool of_loop) {
  const std::optional<trace::ThreadId> script = script_thread(rank_);
  std::map<trace::ThreadId, std::int64_t> ends_ns;
  for (const analyzer::StackBar& bar : stack_bars) {
    if (bar.is_state()) ends_ns[bar.thread] = bar.end_ns();
  }
  std::map<std::string, std::multimap<std::int64_t, std::size_t>> tracks_by_name;  // And by end.
  const auto choose_track = [&](const analyzer::StackBar& first) {
    const std::string name =
        of_loop ? "Python stacks" : "Stacks of " + thread_name(rank_.catalog.threads[first.thread]);
    auto& tracks = tracks_by_name[name];
    const bool is_free = !tracks.empty() && tracks.begin()->first <= first.start_ns;
    const std::size_t track = is_free ? tracks.extract(tracks.begin()).mapped() : all.size();
    if (!is_free)
      all.push_back({.kind = Track::Kind::stacks, .name = name, .starts_collapsed = !of_loop});
    return tracks.emplace(ends_ns[first.thread], track)->second;
  };
  for (std::uint32_t at = 0; at < stack_bars.size(); ++at) {
    const analyzer::StackBar& bar = stack_bars[at];
    if ((bar.thread == script) != of_loop) continue;
    const auto [track, is_new] = tracks_by_sampled_thread_.try_emplace(bar.thread);
    if (is_new) track->second = choose_track(bar);
    std::vector<Lane>& lanes = all[track->second].lanes;
    if (bar.depth == lanes.size()) lanes.emplace_back();
    lanes[bar.depth].append(at, bar.start_ns);
  }
}

void Tracks::add_machine(bool main_ones) {
  for (std::size_t at = 0; at < machine.size(); ++at) {
    if (machine[at].is_main != main_ones) continue;
    all.push_back({.kind = Track::Kind::machine,
                   .name = machine[at].title,
                   .plot = at,
                   .starts_collapsed = !main_ones});
  }
}

void Tracks::add_counters() {
  std::map<trace::TextId, Series> by_name;
  for (const trace::CounterSample& sample : rank_.events.counters) {
    if (sample.unit == trace::TextId{} && std::isfinite(sample.value))
      by_name[sample.name].append(sample.time_ns, sample.value);
  }
  for (auto& [name, series] : by_name) {
    all.push_back({.kind = Track::Kind::counter,
                   .name = printable(rank_.catalog[name]),
                   .plot = counters.size()});
    counters.push_back(std::move(series));
  }
}

std::size_t Tracks::track_of(EventType type, std::uint32_t event) const {
  if (type == EventType::span) return tracks_by_slot_[slot_of(rank_.events.spans[event])];
  if (type == EventType::stack) return tracks_by_sampled_thread_.at(stack_bars[event].thread);
  if (type != EventType::gpu) return type == EventType::step ? 0 : 1;
  const trace::GpuEvent& work = rank_.events.gpu[event];
  return tracks_by_stream_.at({work.device, work.stream});
}

Tracks::Place Tracks::place_of(EventType type, std::uint32_t event) const {
  const std::size_t track = track_of(type, event);
  for (std::size_t lane = 0; lane < all[track].lanes.size(); ++lane) {
    if (const auto at = all[track].lanes[lane].place_of(event)) return {track, lane, *at};
  }
  throw std::out_of_range{fmt::format("place_of: no lane has event {}", event)};
}

}  // namespace stepscope::viewer
