#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace stepscope::recorder {

// The ranges that `--step-range PATTERN` asks for, in all processes of a job.
class StepRange {
 public:
  explicit StepRange(std::string pattern) : pattern_{std::move(pattern)} {}

  // The same name, the name and a number ("step 12", "iteration_3"), or a match of the shell's
  // wildcards. It remembers what it was asked about.
  bool matches(std::string_view name);

  // The row of a source's `step_sources` that counts these ranges.
  std::string source_name() const;

  // What to tell the user if nothing has matched.
  std::optional<std::string> explain_absence() const;

 private:
  std::string pattern_;
  bool has_matched_ = false;
  std::set<std::string, std::less<>> other_names_;
};

}  // namespace stepscope::recorder
