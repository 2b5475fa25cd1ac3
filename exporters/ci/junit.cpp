#include <fmt/format.h>

#include <algorithm>

#include "exporters/ci/results.h"
#include "exporters/markup.h"

namespace stepscope::exporters {
namespace {

using analyzer::Gate;
using analyzer::Outcome;

// A skipped test would look like a pass, so an undecided gate is an error.
std::string outcome_xml(const Gate& gate) {
  const std::string message = as_markup(gate.message);
  if (gate.outcome == Outcome::passed) return fmt::format("<system-out>{}</system-out>", message);
  return fmt::format(R"(<{0} type="{1}" message="{2}">{2} {3}</{0}>)",
                     gate.outcome == Outcome::failed ? "failure" : "error",
                     trace::name_of(gate.outcome), message, as_markup(gate.location));
}

}  // namespace

std::string to_junit(const analyzer::Check& check, std::string_view title) {
  const auto count = [&](Outcome outcome) {
    return std::ranges::count(check.gates, outcome, &Gate::outcome);
  };
  const std::string counts =
      fmt::format(R"(tests="{}" failures="{}" errors="{}")", check.gates.size(),
                  count(Outcome::failed), count(Outcome::undecided));
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n <testsuite name=\"{1}\" "
      "{0}>\n",
      counts, as_markup(title));
  for (const Gate& gate : check.gates)
    xml += fmt::format("  <testcase classname=\"stepscope\" name=\"{}\">{}</testcase>\n",
                       as_markup(gate.name), outcome_xml(gate));
  return xml + " </testsuite>\n</testsuites>\n";
}

}  // namespace stepscope::exporters
