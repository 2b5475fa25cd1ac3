#include "exporters/formats/chrome/event_list.h"

#include <utility>

#include "base/utf8.h"
#include "trace/model/events.h"

namespace stepscope::exporters::chrome {

std::string json_string(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string quoted = "\"";
  quoted.reserve(text.size() + 2);
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < ' ') {
      quoted.append("\\u00").append(1, hex[byte / 16]).append(1, hex[byte % 16]);
      continue;
    }
    if (character == '"' || character == '\\') quoted += '\\';
    quoted += character;
  }
  quoted += '"';
  if (!is_utf8(quoted)) return to_utf8(quoted);
  return quoted;
}

Members& Members::number(std::string_view key, std::int64_t value) {
  return value == trace::absent ? *this : json(key, std::to_string(value));
}

Members& Members::text(std::string_view key, std::string_view value) {
  return value.empty() ? *this : json(key, json_string(value));
}

Members& Members::json(std::string_view key, std::string_view value) {
  if (!value.empty())
    text_.append(text_.empty() ? "\"" : ",\"").append(key).append("\":").append(value);
  return *this;
}

Members& Members::object(std::string_view key, const Members& value) {
  return value.text_.empty() ? *this : json(key, '{' + value.text_ + '}');
}

Members& Members::append(std::string_view members) {
  if (!members.empty()) text_.append(text_.empty() ? "" : ",").append(members);
  return *this;
}

void EventList::complete(const Event& event, std::int64_t duration_ns, const Members& arguments) {
  begin("X", event);
  out_ << R"(,"dur":)";
  write_microseconds(duration_ns);
  end(arguments);
}

void EventList::instant(const Event& event, const Members& arguments) {
  begin("i", event);
  out_ << R"(,"s":"t")";
  end(arguments);
}

void EventList::counter(const Event& event, std::string_view value) {
  begin("C", event);
  end(Members{}.json("value", value));
}

void EventList::metadata(std::string_view name, Track track, const Members& arguments,
                         std::int64_t time_ns) {
  begin("M", {"__metadata", name, track, time_ns});
  end(arguments);
}

void EventList::flow(std::string_view name, Track from, std::int64_t from_ns, Track to,
                     std::int64_t to_ns) {
  ++flow_count_;
  begin("s", {name, name, from, from_ns});
  out_ << R"(,"id":)" << flow_count_ << "}";
  begin("f", {name, name, to, to_ns});
  out_ << R"(,"id":)" << flow_count_ << R"(,"bp":"e"})";
}

void EventList::begin(std::string_view phase, const Event& event) {
  out_ << std::exchange(separator_, ",\n") << R"({"ph":")" << phase << R"(","cat":")"
       << event.category << R"(","name":)" << json_string(event.name) << R"(,"pid":)"
       << event.track.pid << R"(,"tid":)" << event.track.tid << R"(,"ts":)";
  write_microseconds(event.time_ns + shift_ns_);
}

void EventList::end(const Members& arguments) { out_ << R"(,"args":{)" << arguments.str() << "}}"; }

// In integers, since a double would lose nanoseconds. `ns` is never negative.
void EventList::write_microseconds(std::int64_t ns) {
  out_ << ns / 1000;
  const std::int64_t rest = ns % 1000;
  if (rest != 0) out_ << "." << rest / 100 << rest / 10 % 10 << rest % 10;
}

}  // namespace stepscope::exporters::chrome
