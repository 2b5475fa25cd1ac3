#include "analyzer/compare/words.h"

#include <fmt/format.h>

#include <cmath>

#include "analyzer/outline/printable.h"
#include "analyzer/outline/tables/cells.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {

std::string format_time(double ns) { return format_duration(std::llround(std::min(ns, 1e18))); }

std::string format_ratio(double ratio) { return fmt::format("{:+.1f}%", 100 * (ratio - 1)); }

std::string describe(const Slowdown& time) {
  return fmt::format("A step takes {} instead of {}: {} (95% interval {} to {})",
                     format_time(time.now.ns.value), format_time(time.base_ns),
                     format_ratio(time.ratio.value), format_ratio(time.ratio.low),
                     format_ratio(time.ratio.high));
}

std::string label_of(const Change& work) {
  if (work.in == Difference::In::gpu) return outline::kernel_name(work.name).text;
  if (work.in == Difference::In::gap) return "outside operators, " + work.name;
  return work.in == Difference::In::compile ? "compiling " + work.name : work.name;
}

std::string describe(const Change& work) {
  constexpr std::size_t longest_label = 120;
  const std::int64_t ns = work.amount.excess();
  const bool is_place = work.in == Difference::In::gap || work.in == Difference::In::compile;
  return fmt::format("{}{} {}{}", ns < 0 ? '-' : '+', format_duration(std::abs(ns)),
                     is_place ? "" : "in ",
                     outline::shortened(outline::printable(label_of(work)), longest_label));
}

}  // namespace stepscope::analyzer
