#include "importers/chrome/decoder.h"

#include <simdjson.h>

#include <string>

#include "importers/json/scan.h"

namespace stepscope::importers::chrome {
namespace {

namespace ondemand = simdjson::ondemand;

bool read_raw(ondemand::value value, json::Value& out) {
  std::string_view raw = value.raw_json_token();
  const bool is_container = raw.starts_with('[') || raw.starts_with('{');
  if (is_container && value.raw_json().get(raw) != simdjson::SUCCESS) return false;
  out = json::Value{json::without_trailing_space(raw)};
  // simdjson skips a container unchecked, and takes whatever stands in a value's place for one.
  return is_container
             ? json::is_sound(raw)
             : raw.front() != ',' && raw.front() != '}' && raw.front() != ']' && raw.front() != ':';
}

bool read_text(ondemand::value value, std::string_view& out) {
  if (value.raw_json_token().starts_with('"')) {
    return value.get_string(/*allow_replacement=*/true).get(out) == simdjson::SUCCESS;
  }
  json::Value other;
  const bool valid = read_raw(value, other);
  out = other.raw();
  return valid;
}

// Calls `read(key, value)` for each member while it returns true.
bool read_object(ondemand::value value, auto read) {
  ondemand::object object;
  if (value.get(object) != simdjson::SUCCESS) return false;
  for (auto result : object) {
    ondemand::field field;
    if (std::move(result).get(field) != simdjson::SUCCESS) return false;
    if (!read(field.escaped_key(), field.value())) return false;
  }
  return true;
}

bool read_field(std::string_view key, ondemand::value value, Event& event) {
  if (key == "name") return read_text(value, event.name);
  if (key == "cat") return read_text(value, event.category);
  if (key == "ts") return read_raw(value, event.start_us);
  if (key == "dur") return read_raw(value, event.duration_us);
  if (key == "pid") return read_raw(value, event.pid);
  if (key == "tid") return read_raw(value, event.tid);
  if (key == "id" || key == "id2") return read_raw(value, event.id);
  if (key == "args" && value.raw_json_token().starts_with('{')) {
    return read_object(value, [&](std::string_view name, ondemand::value argument) {
      return read_raw(argument, event.arguments.emplace_back(name).value);
    });
  }
  json::Value other;
  if (!read_raw(value, other)) return false;
  if (key == "ph" && other.is_string() && other.raw().size() == 3) event.phase = other.raw()[1];
  return true;
}

bool read_event(ondemand::value value, Event& event) {
  event.arguments.clear();
  event = {.arguments = std::move(event.arguments)};
  return read_object(value, [&](std::string_view key, ondemand::value field) {
    return read_field(key, field, event);
  });
}

// A guess at the end of the last whole event. If it is wrong, decoding stops an event earlier or,
// should it fall inside a string, does not start.
std::size_t likely_end_of_events(std::string_view text) {
  if (text.ends_with('}')) return text.size();
  for (std::size_t brace = text.rfind('}'); brace != std::string_view::npos && brace > 0;
       brace = text.rfind('}', brace - 1)) {
    std::string_view after = json::without_leading_space(text.substr(brace + 1));
    if (after.starts_with(',') && json::without_leading_space(after.substr(1)).starts_with('{')) {
      return brace + 1;
    }
  }
  return 0;
}

}  // namespace

struct Decoder::State {
  ondemand::parser parser;
  std::string array;
  Event event;
};

Decoder::Decoder() : state_{std::make_unique<State>()} {}
Decoder::~Decoder() = default;

Decoder::Decoded Decoder::decode(std::string_view text, Listener& listener) {
  // simdjson checks the escapes of only those strings that it is asked to unescape.
  text = text.substr(0, json::first_bad_escape(text));
  text = text.substr(0, likely_end_of_events(text));
  std::string& array = state_->array;
  array.assign("[").append(text).append("]").append(simdjson::SIMDJSON_PADDING, ' ');

  Decoded decoded;
  ondemand::document document;
  ondemand::array events;
  if (state_->parser.iterate(array.data(), text.size() + 2, array.size()).get(document) !=
          simdjson::SUCCESS ||
      document.get(events) != simdjson::SUCCESS) {
    return decoded;
  }
  for (auto element : events) {
    ondemand::value value;
    if (element.get(value) != simdjson::SUCCESS || !read_event(value, state_->event)) break;
    const char* after = nullptr;
    if (document.current_location().get(after) != simdjson::SUCCESS) break;
    listener.on_event(state_->event);
    decoded = {static_cast<std::size_t>(after - array.data() - 1),
               decoded.event_count + (state_->event.phase == '\0' ? 0 : 1)};
  }
  return decoded;
}

}  // namespace stepscope::importers::chrome
