#pragma once

#include <map>
#include <string>
#include <utility>

#include "importers/chrome/event.h"
#include "trace/model/catalog.h"

namespace stepscope::importers::chrome {

// Turns the `pid` and `tid` of events into threads, devices and streams.
class Tracks {
 public:
  Tracks(trace::Catalog& catalog, trace::SourceId source) : catalog_{catalog}, source_{source} {}

  trace::ThreadId thread_of(const Event& event);
  // A made-up thread for asynchronous spans of the event's process and category.
  trace::ThreadId lane_of(const Event& event, std::size_t number);
  trace::DeviceId device(std::string_view type, std::int64_t index);
  void retype_devices(std::string_view from, std::string_view to);

  // The threads of that process go to another source.
  void set_apart(std::string pid, trace::SourceId source) { apart_[std::move(pid)] = source; }

  // A name may come before its thread's first event, or be that of a stream.
  void name_thread(const Event& metadata);
  void name_process(const Event& metadata);
  // Puts the name of its process before that of each thread.
  void qualify_names();

 private:
  using Key = std::pair<std::string, std::string>;

  trace::Catalog& catalog_;
  trace::SourceId source_;
  std::map<std::string, trace::SourceId> apart_;
  std::map<Key, trace::ThreadId> threads_;
  std::map<Key, std::string> names_;
  std::map<std::string, std::string> process_names_;
  std::map<std::pair<std::string, std::int64_t>, trace::DeviceId> devices_;
  // Events come in long runs from one thread.
  Key latest_raw_key_;
  std::optional<trace::ThreadId> latest_thread_;
};

// The number in a GPU event's `tid`, which old traces write as "stream 7".
std::int64_t stream_of(json::Value tid);

}  // namespace stepscope::importers::chrome
