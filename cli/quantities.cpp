#include "cli/quantities.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <span>
#include <stdexcept>

namespace stepscope::cli {
namespace {

struct Unit {
  std::string_view name;  // In lower case.
  double size;
};

constexpr double largest_amount = 1e18;

double parse_amount(std::string_view text, std::span<const Unit> units, std::string_view what,
                    std::string_view examples) {
  const std::string_view trimmed = text.substr(std::min(text.find_first_not_of(' '), text.size()));
  double number = 0;
  const auto [end, error] = std::from_chars(trimmed.begin(), trimmed.end(), number);
  std::string name{end, trimmed.end()};
  std::erase(name, ' ');
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto unit = std::ranges::find(units, name, &Unit::name);
  if (error == std::errc{} && unit != units.end() && number >= 0 &&
      number * unit->size <= largest_amount) {
    return number * unit->size;
  }
  throw std::invalid_argument{
      fmt::format("{} takes a number and its unit, as in {}, not '{}'", what, examples, text)};
}

}  // namespace

double parse_share(std::string_view text, std::string_view what) {
  return parse_amount(text, std::array{Unit{"%", 0.01}}, what, "2%");
}

std::int64_t parse_duration_ns(std::string_view text, std::string_view what) {
  constexpr auto units = std::to_array<Unit>(
      {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"min", 60e9}});
  return std::llround(parse_amount(text, units, what, "80ms or 1.5s"));
}

std::int64_t parse_bytes(std::string_view text, std::string_view what) {
  constexpr auto units = std::to_array<Unit>({{"b", 1},
                                              {"k", 1e3},
                                              {"kb", 1e3},
                                              {"m", 1e6},
                                              {"mb", 1e6},
                                              {"g", 1e9},
                                              {"gb", 1e9},
                                              {"t", 1e12},
                                              {"tb", 1e12},
                                              {"kib", 0x1p10},
                                              {"mib", 0x1p20},
                                              {"gib", 0x1p30},
                                              {"tib", 0x1p40}});
  return std::llround(parse_amount(text, units, what, "500MB or 1.5GiB"));
}

}  // namespace stepscope::cli
