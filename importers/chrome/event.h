#pragma once

#include <string_view>
#include <vector>

#include "importers/json/value.h"

namespace stepscope::importers::chrome {

// One entry of a Chrome trace. It points into the reader's buffers, and lasts for one call.
struct Event {
  char phase = '\0';
  std::string_view category;
  std::string_view name;
  json::Value pid;
  json::Value tid;
  json::Value id;  // Of an asynchronous event.
  json::Value start_us;
  json::Value duration_us;
  std::vector<json::Member> arguments;

  json::Value argument(std::string_view key) const {
    for (const json::Member& member : arguments) {
      if (member.key == key) return member.value;
    }
    return {};
  }
};

class Listener {
 public:
  virtual ~Listener() = default;

  // A key of the outermost object, which may come before or after the events.
  virtual void on_header(std::string_view key, json::Value value) = 0;
  virtual void on_event(const Event& event) = 0;
};

}  // namespace stepscope::importers::chrome
