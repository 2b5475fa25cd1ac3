#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "exporters/formats/output.h"

namespace stepscope::exporters::chrome {

struct Track {
  std::int64_t pid = 0;
  std::int64_t tid = 0;

  auto operator<=>(const Track&) const = default;
};

// `text` as a JSON string.
std::string json_string(std::string_view text);

// The members of a JSON object, without its braces. What is absent or empty is left out.
class Members {
 public:
  Members& number(std::string_view key, std::int64_t value);
  Members& any_number(std::string_view key, std::int64_t value);  // Even one that means absent.
  Members& text(std::string_view key, std::string_view value);
  Members& json(std::string_view key, std::string_view value);
  Members& object(std::string_view key, const Members& value);
  Members& append(std::string_view members);

  std::string_view str() const { return {text_.data(), text_.size()}; }

 private:
  void add(std::string_view text) { text_.append(text); }
  void add_key(std::string_view key);

  // There is one for each event, so it has room for most without an allocation.
  fmt::memory_buffer text_;
};

// Writes the entries of "traceEvents", one a line.
class EventList {
 public:
  // `shift_ns` turns the rank's times into the file's.
  EventList(Output& out, std::int64_t shift_ns) : out_{out}, shift_ns_{shift_ns} {}

  struct Event {
    std::string_view category;
    std::string_view name;
    Track track;
    std::int64_t time_ns = 0;
  };

  void complete(const Event& event, std::int64_t duration_ns, const Members& arguments);
  void instant(const Event& event, const Members& arguments);
  void counter(const Event& event, std::string_view value);
  void metadata(std::string_view name, Track track, const Members& arguments,
                std::int64_t time_ns = 0);
  // An arrow between the slices that begin at those places.
  void flow(std::string_view name, Track from, std::int64_t from_ns, Track to, std::int64_t to_ns);

 private:
  void begin(std::string_view phase, const Event& event);
  void end(const Members& arguments);
  void write_microseconds(std::int64_t ns);

  Output& out_;
  std::int64_t shift_ns_;
  // As it was last written, since most events are on the track of the one before.
  std::pair<Track, std::string> track_;
  std::int64_t flow_count_ = 0;
  std::string_view separator_ = "\n";
};

}  // namespace stepscope::exporters::chrome
