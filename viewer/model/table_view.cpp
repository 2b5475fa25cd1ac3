#include "viewer/model/table_view.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "outline/printable.h"
#include "viewer/model/timeline/search.h"

namespace stepscope::viewer {
namespace {

const std::string& whole_text(const outline::Cell& cell) {
  return cell.full_text.empty() ? cell.text : cell.full_text;
}

}  // namespace

TableView::TableView(outline::Table table)
    : table_{std::move(table)}, has_figures_(table_.headers.size()), order_(table_.rows.size()) {
  for (std::string& header : table_.headers) header = outline::printable(header);
  for (std::vector<outline::Cell>& row : table_.rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      outline::Cell& cell = row[column];
      cell.text = outline::printable(cell.text);
      cell.full_text = outline::printable(cell.full_text);
      if (cell.number) has_figures_[column] = true;
    }
  }
  std::iota(order_.begin(), order_.end(), 0);
  shown_ = order_;
}

void TableView::sort(std::size_t column, bool is_descending) {
  const auto key = [&](std::size_t row) {
    return std::tie(table_.rows[row][column].number, table_.rows[row][column].text);
  };
  std::ranges::stable_sort(order_, [&](std::size_t left, std::size_t right) {
    return is_descending ? key(right) < key(left) : key(left) < key(right);
  });
  filter(words_);
}

void TableView::filter(std::string words) {
  words_ = std::move(words);
  shown_ = order_;
  for (const auto piece : words_ | std::views::split(' ')) {
    const auto has_word = [word = std::string_view{piece.begin(), piece.end()}](const auto& cell) {
      return mentions(cell.text, word) || mentions(cell.full_text, word);
    };
    std::erase_if(
        shown_, [&](std::size_t row) { return std::ranges::none_of(table_.rows[row], has_word); });
  }
}

std::string TableView::row_as_text(std::size_t row) const {
  return fmt::to_string(fmt::join(table_.rows[row] | std::views::transform(whole_text), "\t"));
}

std::string TableView::as_text() const {
  std::string text = fmt::format("{}\n", fmt::join(table_.headers, "\t"));
  for (const std::size_t row : shown_) text += row_as_text(row) + '\n';
  return text;
}

}  // namespace stepscope::viewer
