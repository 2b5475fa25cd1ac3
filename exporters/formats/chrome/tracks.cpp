#include "exporters/formats/chrome/tracks.h"

#include <algorithm>

namespace stepscope::exporters::chrome {
namespace {

using analyzer::LinkedRank;

// The loop's first thread, where PyTorch has the steps, unless one of its spans crosses a step.
std::optional<trace::ThreadId> thread_for_steps(const LinkedRank& rank) {
  const std::vector<trace::Span>& spans = rank.events.spans;
  const std::vector<trace::Step>& steps = rank.events.steps;
  const auto first =
      std::ranges::find_if(spans, [&](const trace::Span& span) { return rank.is_in_loop(span); });
  if (first == spans.end()) return std::nullopt;
  const auto cuts_a_step = [&](const trace::Span& span, std::int64_t time_ns) {
    const auto after = std::ranges::lower_bound(steps, time_ns, {}, &trace::Step::start_ns);
    if (after == steps.begin()) return false;
    const trace::Step& step = *(after - 1);
    return time_ns < step.end_ns() &&
           (span.start_ns < step.start_ns || span.end_ns() > step.end_ns());
  };
  const auto crosses = [&](const trace::Span& span) {
    return span.thread == first->thread &&
           (cuts_a_step(span, span.start_ns) || cuts_a_step(span, span.end_ns()));
  };
  return std::ranges::any_of(spans, crosses) ? std::nullopt : std::optional{first->thread};
}

}  // namespace

void Tracks::begin(const LinkedRank& piece) {
  if (!piece.events.spans.empty()) step_thread_ = thread_for_steps(piece);
  for (const trace::GpuEvent& event : piece.events.gpu)
    gpu_pids_.insert(piece.catalog.devices[event.device].index);
}

Track Tracks::of(trace::ThreadId id) {
  const auto [entry, is_new] = threads_.try_emplace(id);
  Track& track = entry->second;
  if (is_new) {
    const trace::Thread& thread = rank_.catalog.threads[id];
    track = {host_pid(thread.pid, thread.source), thread.tid};
    while (track.tid == trace::absent || !taken_.insert(track).second) track.tid = next_free_tid_++;
    name_thread(track, thread.name);
  }
  return track;
}

Track Tracks::of(const trace::GpuEvent& event) {
  const trace::Device& device = rank_.catalog.devices[event.device];
  const Track track{device.index, event.stream};
  if (named_pids_.insert(track.pid).second) {
    const std::string name =
        "GPU " + std::to_string(device.index) + (device.name.empty() ? "" : ": " + device.name);
    events_.metadata("process_name", track, Members{}.text("name", name));
  }
  const auto stream = [&] {
    return event.stream == trace::absent ? "device" : "stream " + std::to_string(event.stream);
  };
  const trace::Kind kind = rank_.site(event).kind;
  if (!trace::is_gpu_work(kind))
    return beside(track.pid, stream() + (kind == trace::Kind::gpu_sync ? " syncs" : " ranges"));
  if (taken_.insert(track).second) name_thread(track, stream());
  return track;
}

Track Tracks::of_steps(trace::SourceId source) {
  if (step_thread_) return of(*step_thread_);
  return beside(host_pid(rank_.catalog.sources[source].pid, source), "steps");
}

Track Tracks::of_compiles(trace::ThreadId id) {
  const Track thread = of(id);
  return beside(thread.pid, "compiles of thread " + std::to_string(thread.tid));
}

Track Tracks::of_samples(trace::ThreadId id, std::string_view what) {
  const Track thread = of(id);
  const std::string& name = rank_.catalog.threads[id].name;
  return beside(thread.pid, std::string{what} + " of " + (name.empty() ? "thread" : name) + " (" +
                                std::to_string(thread.tid) + ')');
}

std::int64_t Tracks::host_pid(std::int64_t pid, trace::SourceId source) {
  // In a container, a process may have the number of a GPU.
  if (pid == trace::absent || gpu_pids_.contains(pid))
    pid = first_made_up_id + static_cast<std::int64_t>(source);
  if (named_pids_.insert(pid).second) {
    events_.metadata("process_name", {pid, 0},
                     Members{}.text("name", "rank " + std::to_string(rank_.events.rank)));
  }
  return pid;
}

Track Tracks::beside(std::int64_t pid, const std::string& name) {
  const auto [entry, is_new] = side_tracks_.try_emplace({pid, name});
  Track& track = entry->second;
  if (is_new) {
    track = {pid, next_free_tid_++};
    while (!taken_.insert(track).second) track.tid = next_free_tid_++;
    name_thread(track, name);
  }
  return track;
}

void Tracks::name_thread(Track track, std::string_view name) {
  if (!name.empty()) events_.metadata("thread_name", track, Members{}.text("name", name));
}

}  // namespace stepscope::exporters::chrome
