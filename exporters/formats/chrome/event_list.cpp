#include "exporters/formats/chrome/event_list.h"

#include <array>
#include <utility>

#include "base/utf8.h"
#include "trace/model/events.h"

namespace stepscope::exporters::chrome {
namespace {

// Whether it can stand in quotes as it is. With no branch, the compiler tests many bytes at once.
bool is_plain(std::string_view text) {
  std::uint8_t special = 0;
  for (const char character : text) {
    const auto byte = static_cast<std::int8_t>(character);  // Beyond ASCII it is negative.
    special |= static_cast<std::uint8_t>(byte < ' ') | static_cast<std::uint8_t>(byte == '"') |
               static_cast<std::uint8_t>(byte == '\\');
  }
  return special == 0;
}

}  // namespace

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

void Members::add_key(std::string_view key) {
  if (text_.size() > 0) text_.push_back(',');
  text_.push_back('"');
  add(key);
  add("\":");
}

Members& Members::number(std::string_view key, std::int64_t value) {
  return value == trace::absent ? *this : any_number(key, value);
}

Members& Members::any_number(std::string_view key, std::int64_t value) {
  const fmt::format_int digits{value};
  return json(key, {digits.data(), digits.size()});
}

Members& Members::text(std::string_view key, std::string_view value) {
  if (value.empty()) return *this;
  if (!is_plain(value)) return json(key, json_string(value));
  add_key(key);
  text_.push_back('"');
  add(value);
  text_.push_back('"');
  return *this;
}

Members& Members::json(std::string_view key, std::string_view value) {
  if (value.empty()) return *this;
  add_key(key);
  add(value);
  return *this;
}

Members& Members::object(std::string_view key, const Members& value) {
  if (value.str().empty()) return *this;
  add_key(key);
  text_.push_back('{');
  add(value.str());
  text_.push_back('}');
  return *this;
}

Members& Members::append(std::string_view members) {
  if (!members.empty() && text_.size() > 0) text_.push_back(',');
  add(members);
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
       << event.category << R"(","name":)";
  if (is_plain(event.name)) {
    out_ << "\"" << event.name << "\"";
  } else {
    out_ << json_string(event.name);
  }
  if (event.track != track_.first || track_.second.empty()) {
    track_ = {event.track, R"(,"pid":)" + std::to_string(event.track.pid) + R"(,"tid":)" +
                               std::to_string(event.track.tid) + R"(,"ts":)"};
  }
  out_ << track_.second;
  write_microseconds(event.time_ns + shift_ns_);
}

void EventList::end(const Members& arguments) { out_ << R"(,"args":{)" << arguments.str() << "}}"; }

// In integers, since a double would lose nanoseconds. `ns` is never negative.
void EventList::write_microseconds(std::int64_t ns) {
  out_ << ns / 1000;
  const std::int64_t rest = ns % 1000;
  if (rest == 0) return;
  const auto digit = [](std::int64_t value) { return static_cast<char>('0' + value % 10); };
  const std::array fraction{'.', digit(rest / 100), digit(rest / 10), digit(rest)};
  out_ << std::string_view{fraction.data(), fraction.size()};
}

}  // namespace stepscope::exporters::chrome
