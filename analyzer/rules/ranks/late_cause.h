// Why a rank is later than another that should keep the same pace.
#pragma once

#include <string>

#include "analyzer/ranks/meetings.h"
#include "analyzer/report.h"

namespace stepscope::analyzer {

struct LateCause {
  std::string summary;  // Whole sentences, each after a space. May be empty.
  std::string location;
  std::string fix;
  Evidence evidence;
  std::string_view rule;  // The rule that found it on that rank, if one did.
  bool has_more_work = false;
};

// The ranks are given by their place, and `late_ns` is for a step.
LateCause find_late_cause(const Job& job, const Report& report, std::size_t slow, std::size_t usual,
                          std::int64_t late_ns);

}  // namespace stepscope::analyzer
