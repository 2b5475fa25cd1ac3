#include "analyzer/nearest_name.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

namespace stepscope::analyzer {
namespace {

std::size_t edits_between(std::string_view typed, std::string_view known) {
  std::vector<std::size_t> row(known.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : typed) {
    std::size_t diagonal = row.front()++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const bool differs = std::tolower(static_cast<unsigned char>(letter)) != known[at - 1];
      diagonal = std::exchange(
          row[at], std::min({row[at] + 1, row[at - 1] + 1, diagonal + (differs ? 1 : 0)}));
    }
  }
  return row.back();
}

}  // namespace

std::string unknown_name(std::string_view what, std::string_view name,
                         std::span<const std::string_view> known) {
  const auto distance = [name](std::string_view each) -> std::size_t {
    const bool is_part = name.size() > 3 && (each.find(name) != std::string_view::npos ||
                                             name.find(each) != std::string_view::npos);
    const std::size_t edits = edits_between(name, each);
    return is_part ? std::min<std::size_t>(edits, 2) : edits;
  };
  const std::string_view nearest = std::ranges::min(known, {}, distance);
  if (2 * distance(nearest) <= std::max(name.size(), nearest.size()))
    return fmt::format("there is no {} '{}'; did you mean '{}'?", what, name, nearest);
  return fmt::format("there is no {} '{}'; there are: {}", what, name, fmt::join(known, ", "));
}

}  // namespace stepscope::analyzer
