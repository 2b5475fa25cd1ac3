// How a job ended, and each of its attempts, from the sources alone.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "analyzer/ending/crash.h"
#include "analyzer/ending/departure.h"

namespace stepscope::analyzer {

struct Report;

class JobEnding {
 public:
  // A source that comes again replaces itself.
  void add(const trace::Source& source);

  // Gives the report its crash, and the health of what is no rank. Call it once its hang is known.
  void conclude(Report& report) const;

 private:
  std::optional<trace::HealthIssue> restarts() const;

  struct Process {
    std::optional<Departure> departure;
    std::vector<trace::HealthIssue> issues;  // If no rank tells of them.
  };

  std::map<std::tuple<std::int64_t, std::int64_t, std::int64_t, std::string>, Process> processes_;
};

// What `record` says as it ends: how each attempt failed, and who failed first in the last. Nothing
// if that would tell less than the processes' own health. No lines if another recorder speaks.
std::optional<std::vector<std::string>> explain_ending(const trace::Catalog& catalog);

}  // namespace stepscope::analyzer
