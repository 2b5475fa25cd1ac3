#include "analyzer/units.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <span>

namespace stepscope::analyzer {
namespace {

std::string scaled(double value, double step, std::span<const char* const> units) {
  std::size_t unit = 0;
  for (; std::abs(value) >= 999.5 && unit + 1 < units.size(); ++unit) value /= step;
  const int decimals = unit == 0 ? 0 : (std::abs(value) < 99.95) + (std::abs(value) < 9.995);
  return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

}  // namespace

std::string format_duration(std::int64_t ns) {
  return scaled(static_cast<double>(ns), 1000, std::array{"ns", "µs", "ms", "s"});
}

std::string format_bytes(std::int64_t bytes) {
  return scaled(static_cast<double>(bytes), 1024, std::array{"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string format_rate(double per_s, std::string_view unit) {
  return scaled(per_s, 1000, std::array{"", "k", "M", "G", "T", "P"}).append(unit);
}

std::string format_share(double fraction) {
  if (fraction > 0 && fraction < 0.0005) return "<0.1%";
  return fmt::format("{:.{}f}%", fraction * 100, fraction > 0 && fraction < 0.0995 ? 1 : 0);
}

std::string format_count(std::int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string format_count(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

double share_of(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace stepscope::analyzer
