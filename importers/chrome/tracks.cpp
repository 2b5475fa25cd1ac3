#include "importers/chrome/tracks.h"

#include "base/command_line.h"
#include "base/utf8.h"
#include "importers/json/scan.h"

namespace stepscope::importers::chrome {

using trace::absent;

constexpr std::size_t max_process_name_bytes = 256;

trace::ThreadId Tracks::thread_of(const Event& event) {
  if (latest_thread_ && event.tid.raw() == latest_raw_key_.second &&
      event.pid.raw() == latest_raw_key_.first) {
    return *latest_thread_;
  }
  const Key key{event.pid.text(), event.tid.text()};
  const auto [entry, is_new] = threads_.try_emplace(key);
  if (is_new) {
    const auto apart = apart_.find(key.first);
    trace::Thread thread{.source = apart == apart_.end() ? source_ : apart->second,
                         .pid = event.pid.integer().value_or(absent),
                         .tid = event.tid.integer().value_or(absent)};
    if (const auto named = names_.find(key); named != names_.end()) {
      thread.name = named->second;
    } else if (!event.tid.integer()) {
      thread.name = to_utf8(key.second);
    }
    entry->second = catalog_.threads.add(std::move(thread));
  }
  latest_raw_key_ = {std::string{event.pid.raw()}, std::string{event.tid.raw()}};
  return latest_thread_.emplace(entry->second);
}

trace::ThreadId Tracks::lane_of(const Event& event, std::size_t number) {
  const std::string name =
      json::quote(std::string{event.category} + (event.category.empty() ? "" : " ") + "async " +
                  std::to_string(number));
  return thread_of({.pid = event.pid, .tid = json::Value{name}});
}

trace::DeviceId Tracks::device(std::string_view type, std::int64_t index) {
  const auto [entry, is_new] = devices_.try_emplace({std::string{type}, index});
  if (is_new) {
    entry->second =
        catalog_.devices.add({.source = source_, .type = std::string{type}, .index = index});
  }
  return entry->second;
}

void Tracks::retype_devices(std::string_view from, std::string_view to) {
  for (const auto& [key, id] : devices_) {
    if (key.first == from) catalog_.devices[id].type = to;
  }
}

void Tracks::name_thread(const Event& metadata) {
  const Key key{metadata.pid.text(), metadata.tid.text()};
  const std::string name =
      to_utf8(base::safe_title(json::without_trailing_space(metadata.argument("name").text())));
  if (const auto known = threads_.find(key); known != threads_.end()) {
    catalog_.threads[known->second].name = name;
  } else {
    names_[key] = name;
  }
}

void Tracks::name_process(const Event& metadata) {
  process_names_[metadata.pid.text()] =
      to_utf8(base::safe_title(metadata.argument("name").text().substr(0, max_process_name_bytes)));
}

void Tracks::qualify_names() {
  for (const auto& [key, id] : threads_) {
    const auto process = process_names_.find(key.first);
    if (process == process_names_.end() || process->second.empty()) continue;
    std::string& name = catalog_.threads[id].name;
    name = process->second + ": " + (name.empty() ? to_utf8(key.second) : name);
  }
}

std::int64_t stream_of(json::Value tid) {
  const std::string text = tid.text();
  const std::string_view last_word = std::string_view{text}.substr(text.rfind(' ') + 1);
  return json::Value{last_word}.integer().value_or(absent);
}

}  // namespace stepscope::importers::chrome
