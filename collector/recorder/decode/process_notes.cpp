#include "collector/recorder/decode/process_notes.h"

#include <charconv>

#include "trace/model/ending.h"

namespace stepscope::recorder {
namespace {

bool read_count(std::string_view text, std::int64_t& count) {
  std::int32_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value < 0) return false;
  count = value;
  return true;
}

}  // namespace

bool apply_fact(trace::Source& source, std::string_view key, std::string_view value) {
  if (key == "rank") return read_count(value, source.rank);
  if (key == "world_size") return read_count(value, source.world_size);
  if (key == trace::failure_key) return trace::note_failure(source, value);
  (key == "framework" ? source.framework : source.metadata[std::string{key}]) = value;
  return true;
}

void note_omission(trace::Source& source, std::string_view message) {
  source.note(trace::cause_of(trace::HealthCode::omitted, message), 1, message);
}

}  // namespace stepscope::recorder
