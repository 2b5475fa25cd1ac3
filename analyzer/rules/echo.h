// A finding may only repeat what another rule's finding explains. It stays in the report, since a
// gate may ask for it, and is not shown to people.
#pragma once

#include <algorithm>
#include <string_view>

#include "analyzer/report.h"

namespace stepscope::analyzer {

constexpr const char* explained_by_key = "explained_by";

inline bool is_echo(const Finding& finding) {
  return std::ranges::any_of(finding.evidence,
                             [](const auto& each) { return each.first == explained_by_key; });
}

inline void explain_by(std::string_view rule, Finding& finding) {
  if (!is_echo(finding)) finding.evidence.emplace_back(explained_by_key, std::string{rule});
}

}  // namespace stepscope::analyzer
