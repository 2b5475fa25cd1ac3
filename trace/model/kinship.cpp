#include "trace/model/kinship.h"

#include <string>

#include "base/proc_file.h"

namespace stepscope::trace {

template <>
struct Spellings<Kin> {
  static constexpr std::array names{"", "launcher", "assistant"};
};

namespace {

constexpr const char* kin_key = "kin";
constexpr const char* recording_key = "recording";
constexpr const char* attempt_key = "other_attempt";  // "NUMBER JUDGED RANK"

}  // namespace

std::string_view entry_of(const Source& source, const char* key) {
  const auto found = source.metadata.find(key);
  return found == source.metadata.end() ? std::string_view{} : found->second;
}

Kin kin_of(const Source& source) {
  return from_name<Kin>(entry_of(source, kin_key)).value_or(Kin::none);
}

void note_kin(Source& source, Kin kin) {
  if (kin == Kin::none) {
    source.metadata.erase(kin_key);
  } else {
    source.metadata[kin_key] = name_of(kin);
  }
}

bool assists(const Source& source) {
  return kin_of(source) == Kin::assistant || source.metadata.contains("loader_worker") ||
         source.metadata.contains("helper");
}

std::optional<std::int64_t> loader_worker_of(const Source& source) {
  return number_at(entry_of(source, "loader_worker"));
}

bool has_joined(const Source& source) {
  return entry_of(source, joined_key) == std::to_string(source.pid);
}

std::string_view recording_of(const Source& source) { return entry_of(source, recording_key); }

void note_recording(Source& source, std::string_view name) {
  source.metadata[recording_key] = name;
}

std::optional<OtherAttempt> other_attempt_of(const Source& source) {
  const std::string_view text = entry_of(source, attempt_key);
  const auto number = number_at(text, 0);
  const auto judged = number_at(text, 1);
  if (!number || !judged || has_rank(source)) return std::nullopt;
  return OtherAttempt{static_cast<std::size_t>(*number), static_cast<std::size_t>(*judged),
                      number_at(text, 2).value_or(absent)};
}

void note_attempt(Source& source, std::size_t number, std::size_t judged) {
  if (const auto earlier = other_attempt_of(source)) source.rank = earlier->rank;
  source.metadata.erase(attempt_key);
  std::erase_if(source.health,
                [](const HealthIssue& issue) { return issue.cause == HealthCause::restarted; });
  if (number == judged) return;
  source.metadata[attempt_key] =
      std::to_string(number) + ' ' + std::to_string(judged) + ' ' + std::to_string(source.rank);
  source.rank = absent;
  source.note(HealthCause::restarted, 1,
              "the job was restarted, and attempt " + std::to_string(number + 1) + " is left out");
}

}  // namespace stepscope::trace
