#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "analyzer/link/linked_rank.h"
#include "exporters/formats/chrome/event_list.h"

namespace stepscope::exporters::chrome {

// Gives each thread and stream a track, and names it on first use. As in PyTorch's traces, a GPU's
// pid is its index and a stream's tid is its id.
class Tracks {
 public:
  Tracks(const analyzer::LinkedRank& rank, EventList& events) : rank_{rank}, events_{events} {}

  // Before the events of each piece.
  void begin(const analyzer::LinkedRank& piece);

  Track of(trace::ThreadId id);
  Track of(const trace::GpuEvent& event);
  Track of_steps(trace::SourceId source);
  Track of_compiles(trace::ThreadId id);
  // `what` begins its name.
  Track of_samples(trace::ThreadId id, std::string_view what);

 private:
  // Linux gives no process or thread an id so high.
  static constexpr std::int64_t first_made_up_id = 5'000'000;

  std::int64_t host_pid(std::int64_t pid, trace::SourceId source);
  // Perfetto drops a slice that crosses another, so what may cross gets a track of its own.
  Track beside(std::int64_t pid, const std::string& name);
  void name_thread(Track track, std::string_view name);

  const analyzer::LinkedRank& rank_;
  EventList& events_;
  std::optional<trace::ThreadId> step_thread_;
  std::set<std::int64_t> gpu_pids_;
  std::set<std::int64_t> named_pids_;
  std::set<Track> taken_;
  std::map<trace::ThreadId, Track> threads_;
  std::map<std::pair<std::int64_t, std::string>, Track> side_tracks_;
  std::int64_t next_free_tid_ = first_made_up_id;
};

}  // namespace stepscope::exporters::chrome
