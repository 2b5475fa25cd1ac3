#pragma once

#include <string>
#include <vector>

#include "importers/chrome/event_stream.h"
#include "tests/support/temporary_folder.h"

namespace stepscope::importers::chrome {

struct EventLog final : Listener {
  void on_header(std::string_view key, json::Value value) override {
    keys.emplace_back(key);
    values.push_back(value.text());
  }

  void on_event(const Event& event) override {
    names.emplace_back(event.name);
    std::string& text = arguments.emplace_back();
    for (const json::Member& each : event.arguments) text += each.value.compact() + ';';
  }

  std::vector<std::string> keys;
  std::vector<std::string> values;
  std::vector<std::string> names;
  std::vector<std::string> arguments;
  StreamOutcome outcome;
};

inline EventLog stream(std::string_view text, std::size_t block_size = 4096) {
  static const test::TemporaryFolder folder;
  InputStream input{folder.write("trace", text)};
  TextBuffer buffer{input, block_size};
  EventLog log;
  log.outcome = stream_events(buffer, log);
  return log;
}

}  // namespace stepscope::importers::chrome
