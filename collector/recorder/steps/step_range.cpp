#include "collector/recorder/steps/step_range.h"

#include <fnmatch.h>

#include "trace/model/range_steps.h"

namespace stepscope::recorder {
namespace {

constexpr std::size_t most_listed_names = 12;

std::string_view without_number(std::string_view name) {
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  const std::size_t end = name.substr(0, digits).find_last_not_of(" _-#:=/.") + 1;
  return digits == name.size() || end == 0 ? name : name.substr(0, end);
}

}  // namespace

bool StepRange::matches(std::string_view name) {
  if (name == pattern_ || without_number(name) == pattern_ ||
      fnmatch(pattern_.c_str(), std::string{name}.c_str(), 0) == 0) {
    has_matched_ = true;
    return true;
  }
  if (other_names_.size() <= most_listed_names) other_names_.emplace(without_number(name));
  return false;
}

std::string StepRange::source_name() const {
  return std::string{trace::range_source_prefix} + pattern_;
}

std::optional<std::string> StepRange::explain_absence() const {
  if (has_matched_) return std::nullopt;
  std::string message =
      "--step-range: no range named '" + pattern_ + "' ended, so none is a step; ";
  if (other_names_.empty()) return message + "no other range ended either";
  const char* separator = "the trace has '";
  for (const std::string& name : other_names_) {
    message.append(separator).append(name) += '\'';
    separator = ", '";
  }
  return other_names_.size() > most_listed_names ? message + " and perhaps more" : message;
}

}  // namespace stepscope::recorder
