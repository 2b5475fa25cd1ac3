// A temporary file for the spans, GPU events and memory events that would not fit in memory.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "base/intervals.h"
#include "trace/model/events.h"

namespace stepscope::exporters {

using DetailTypes = trace::TypeList<trace::Span, trace::GpuEvent, trace::MemoryEvent>;

// Events of one source that were written together. They are in no order, but mostly close in time.
template <class Event>
struct Chunk {
  Interval time;  // It holds the last moment of each event too.
  std::int64_t last_start_ns = 0;
  std::size_t count = 0;
  std::streamoff offset = 0;
  std::int64_t shift_ns = 0;  // What its events are moved by as they are read.
};

// Every method throws Error if the file fails.
class DetailFile {
 public:
  DetailFile();

  template <class Event>
  void append(trace::SourceId source, std::span<const Event> events) {
    Chunk<Event> chunk{.time = {end_of_time_ns, start_of_time_ns},
                       .last_start_ns = start_of_time_ns,
                       .count = events.size(),
                       .offset = write(std::as_bytes(events))};
    for (const Event& event : events) {
      chunk.time = {std::min(chunk.time.start_ns, time_of(event)),
                    std::max(chunk.time.end_ns, time_of(event) + duration_of(event) + 1)};
      chunk.last_start_ns = std::max(chunk.last_start_ns, time_of(event));
    }
    std::get<Chunks<Event>>(by_source_[source]).push_back(chunk);
  }

  // In the order in which they were written.
  template <class Event>
  std::span<const Chunk<Event>> chunks(trace::SourceId source) const {
    const auto found = by_source_.find(source);
    if (found == by_source_.end()) return {};
    return std::get<Chunks<Event>>(found->second);
  }

  template <class Event>
  std::vector<Event> read(const Chunk<Event>& chunk) const {
    std::vector<Event> events(chunk.count);
    read(chunk.offset, std::as_writable_bytes(std::span{events}));
    for (Event& event : events) time_of(event) += chunk.shift_ns;
    return events;
  }

  void shift(trace::SourceId source, std::int64_t by_ns);
  void forget(trace::SourceId source) { by_source_.erase(source); }

 private:
  template <class Event>
  using Chunks = std::vector<Chunk<Event>>;
  template <class... Events>
  using ChunksOfEach = std::tuple<Chunks<Events>...>;

  std::streamoff write(std::span<const std::byte> bytes);
  void read(std::streamoff offset, std::span<std::byte> bytes) const;
  void check() const;

  std::filesystem::path folder_;
  mutable std::fstream file_;  // Reading moves its position.
  std::streamoff size_ = 0;
  std::map<trace::SourceId, DetailTypes::Apply<ChunksOfEach>> by_source_;
};

}  // namespace stepscope::exporters
