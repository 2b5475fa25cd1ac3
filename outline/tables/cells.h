// What all tables are made of.
#pragma once

#include <optional>

#include "analyzer/units.h"
#include "outline/outline.h"

namespace stepscope::outline {

inline Cell figure(std::optional<std::int64_t> amount, std::string (*format)(std::int64_t)) {
  if (!amount) return {"-"};
  return {format(*amount), static_cast<double>(*amount)};
}

inline Cell time(std::optional<std::int64_t> ns) { return figure(ns, analyzer::format_duration); }
inline Cell bytes(std::optional<std::int64_t> amount) {
  return figure(amount, analyzer::format_bytes);
}
inline Cell count(std::int64_t amount) { return figure(amount, analyzer::format_count); }

inline Cell share(std::int64_t part, std::int64_t whole) {
  const double fraction = analyzer::share_of(part, whole);
  return {analyzer::format_share(fraction), fraction};
}

// Abbreviated, with the whole name as its full text.
Cell kernel_name(std::string_view name);

std::int64_t sum_of(const auto& rows, auto field) {
  std::int64_t sum = 0;
  for (const auto& row : rows) sum += row.*field;
  return sum;
}

// "Kernel, in all": beside tables of one step, this one adds all of them up.
std::string in_all(std::string_view subject, const analyzer::RankReport& rank);
// "Module, a step", or only the subject in a trace without steps.
std::string per_step(std::string_view subject, const analyzer::RankReport& rank);

// Leaves out the columns that have no figure in any row.
Table without_empty_columns(Table table);
void sort_by_first_figure(Table& table);
Table first_rows(Table table, std::size_t max_rows);

}  // namespace stepscope::outline
