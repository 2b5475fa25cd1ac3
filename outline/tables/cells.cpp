#include "outline/tables/cells.h"

#include <algorithm>

namespace stepscope::outline {
namespace {

// What tells two kernels apart is deep in their template arguments, where it would be cut off.
std::string without_namespaces(std::string_view name) {
  constexpr std::string_view anonymous = "(anonymous namespace)";
  if (name.starts_with("void ")) name.remove_prefix(std::string_view{"void "}.size());
  std::string text;
  for (const char character : name) {
    text += character;
    if (!text.ends_with("::")) continue;
    text.resize(text.size() - 2);
    const std::size_t word_start = text.find_last_of(" <>(),") + 1;
    if (text.ends_with(anonymous)) {
      text.resize(text.size() - anonymous.size());
    } else if (word_start < text.size()) {
      text.resize(word_start);
    } else {
      text += ' ';
    }
  }
  return text;
}

}  // namespace

Cell kernel_name(std::string_view name) {
  return {.text = without_namespaces(name), .full_text = std::string{name}};
}

std::string in_all(std::string_view subject, const analyzer::RankReport& rank) {
  if (!std::ranges::all_of(rank.steps, &trace::Step::has_detail))
    return std::string{subject} + ", where there is detail";
  return std::string{subject} + (rank.steps.size() > 1 ? ", in all" : "");
}

std::string per_step(std::string_view subject, const analyzer::RankReport& rank) {
  return std::string{subject} + (rank.steady_steps > 0 ? ", a step" : "");
}

Table without_empty_columns(Table table) {
  for (auto column = std::ssize(table.headers) - 1; column > 0; --column) {
    const auto is_empty = [column](const auto& row) { return row[column].text == "-"; };
    if (!std::ranges::all_of(table.rows, is_empty)) continue;
    table.headers.erase(table.headers.begin() + column);
    for (std::vector<Cell>& row : table.rows) row.erase(row.begin() + column);
  }
  return table;
}

void sort_by_first_figure(Table& table) {
  std::ranges::stable_sort(table.rows, std::ranges::greater{},
                           [](const auto& row) { return row[1].number; });
}

Table first_rows(Table table, std::size_t max_rows) {
  if (table.rows.size() > max_rows) {
    table.rows_left_out = table.rows.size() - max_rows;
    table.rows.resize(max_rows);
  }
  return table;
}

}  // namespace stepscope::outline
