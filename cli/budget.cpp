#include "cli/budget.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "analyzer/nearest_name.h"
#include "analyzer/rules/rule.h"
#include "cli/quantities.h"

namespace stepscope::cli {
namespace {

using analyzer::Budget;
using analyzer::Limit;

bool is_share(std::string_view text) { return text.find('%') != std::string_view::npos; }

Limit growth(std::string_view text, std::string_view what) {
  return {parse_share(text.substr(text.starts_with('+') ? 1 : 0), what), true};
}

void set_slowdown(Budget& budget, std::string_view text, std::string_view what) {
  budget.slowdown = growth(text, what).amount;
}

void set_step_time(Budget& budget, std::string_view text, std::string_view what) {
  budget.step_ns = parse_duration_ns(text, what);
}

void set_peak_memory(Budget& budget, std::string_view text, std::string_view what) {
  budget.peak_memory =
      is_share(text) ? growth(text, what) : Limit{static_cast<double>(parse_bytes(text, what))};
}

template <std::optional<Limit> Budget::* Field>
void set_count(Budget& budget, std::string_view text, std::string_view what) {
  std::uint32_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (!is_share(text) && (error != std::errc{} || end != text.end())) {
    throw std::invalid_argument{fmt::format(
        "{} takes a whole number, or a growth over the baseline such as 5%, not '{}'", what, text)};
  }
  budget.*Field = is_share(text) ? growth(text, what) : Limit{static_cast<double>(count)};
}

std::vector<std::string_view> rule_names() {
  std::vector<std::string_view> names;
  std::ranges::transform(analyzer::all_rules(), std::back_inserter(names), &analyzer::Rule::name);
  return names;
}

}  // namespace

constexpr std::array<LimitSetting, 6> limit_settings{{
    {"slowdown", "5%", "How much slower than the baseline a step may be. If no gate is named, 5%.",
     set_slowdown},
    {"step_time", "80ms", "How long a step may take.", set_step_time},
    {"peak_memory", "8GiB|5%", "The most memory, or its growth over the baseline.",
     set_peak_memory},
    {"recompiles", "N|0%", "The most recompiles, or their growth.", set_count<&Budget::recompiles>},
    {"kernels", "N|0%", "The most kernels in a step, or their growth.",
     set_count<&Budget::kernels>},
    {"allocations", "N|0%", "The most allocations in a step, or their growth.",
     set_count<&Budget::allocations>},
}};

void require_rule(std::string_view name) {
  const std::vector<std::string_view> names = rule_names();
  if (std::ranges::count(names, name) == 0)
    throw std::invalid_argument{analyzer::unknown_name("rule", name, names)};
}

void fail_on(Budget& budget, std::string_view rule) {
  if (rule != "all") require_rule(rule);
  for (const std::string_view name : rule == "all" ? rule_names() : std::vector{rule}) {
    if (std::ranges::count(budget.fail_on, name) == 0) budget.fail_on.emplace_back(name);
  }
}

}  // namespace stepscope::cli
