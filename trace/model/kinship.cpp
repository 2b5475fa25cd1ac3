#include "trace/model/kinship.h"

#include <string>

namespace stepscope::trace {

template <>
struct Spellings<Kin> {
  static constexpr std::array names{"", "launcher", "assistant"};
};

namespace {

constexpr const char* kin_key = "kin";
constexpr const char* recording_key = "recording";

std::string_view entry(const Source& source, const char* key) {
  const auto found = source.metadata.find(key);
  return found == source.metadata.end() ? std::string_view{} : found->second;
}

}  // namespace

Kin kin_of(const Source& source) {
  return from_name<Kin>(entry(source, kin_key)).value_or(Kin::none);
}

void note_kin(Source& source, Kin kin) {
  if (kin == Kin::none) {
    source.metadata.erase(kin_key);
  } else {
    source.metadata[kin_key] = name_of(kin);
  }
}

bool has_joined(const Source& source) {
  return entry(source, joined_key) == std::to_string(source.pid);
}

std::string_view recording_of(const Source& source) { return entry(source, recording_key); }

void note_recording(Source& source, std::string_view name) {
  source.metadata[recording_key] = name;
}

}  // namespace stepscope::trace
