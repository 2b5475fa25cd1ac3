#include "viewer/panels/drawing/data_table.h"

#include <imgui_stdlib.h>

#include <algorithm>
#include <utility>

#include "analyzer/units.h"
#include "outline/printable.h"
#include "viewer/panels/drawing/widgets.h"

namespace stepscope::viewer {
namespace {

constexpr std::size_t longest_in_tooltip = 1000;
constexpr std::size_t longest_measured = 200;
constexpr std::size_t longest_fixed_text = 22;

float row_height() { return em() + 2 * ImGui::GetStyle().CellPadding.y; }

}  // namespace

DataTable::DataTable(outline::Table table)
    : view_{std::move(table)}, widest_(view_.table().headers.size()) {
  for (const std::vector<outline::Cell>& row : view_.table().rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (row[column].text.size() > widest_[column].size()) widest_[column] = row[column].text;
    }
  }
}

float DataTable::full_height() const {
  return static_cast<float>(view_.shown().size() + 1) * row_height() + 2;
}

void DataTable::draw_tools(std::string& words) {
  ImGui::SetNextItemWidth(em(12));
  ImGui::InputTextWithHint("##filter", "Filter", &words, ImGuiInputTextFlags_EscapeClearsAll);
  if (words != words_) view_.filter(words_ = words);
  ImGui::SameLine();
  if (ImGui::Button("Copy")) ImGui::SetClipboardText(view_.as_text().c_str());
  ImGui::SameLine();
  std::string note = analyzer::format_count(std::ssize(view_.shown()), "row");
  if (const auto more = static_cast<std::int64_t>(view_.table().rows_left_out); more > 0)
    note += ", without " + analyzer::format_count(more, "smaller one");
  text(note, theme().faint);
}

float DataTable::wanted_width(std::size_t column) const {
  return em(0.4F) + std::max(width_of(widest_[column].substr(0, longest_measured)),
                             width_of(view_.table().headers[column]) + em(0.7F));
}

float DataTable::total_width(float most_for_long_text) const {
  float total = 0;
  for (std::size_t column = 0; column < widest_.size(); ++column) {
    const bool is_long = widest_[column].size() > longest_fixed_text;
    total += is_long ? std::min(wanted_width(column), most_for_long_text) : wanted_width(column);
    total += 2 * ImGui::GetStyle().CellPadding.x;
  }
  return total;
}

void DataTable::set_up_columns(float room) const {
  const std::vector<std::string>& headers = view_.table().headers;
  const bool has_spare_room = total_width(room) < room;
  for (std::size_t column = 0; column < headers.size(); ++column) {
    // Room to spare is shared by all, and a lack of it by the long texts.
    const bool stretches = has_spare_room || widest_[column].size() > longest_fixed_text;
    ImGui::TableSetupColumn(
        nullptr,
        (stretches ? ImGuiTableColumnFlags_WidthStretch : ImGuiTableColumnFlags_WidthFixed) |
            (view_.has_figures(column) ? ImGuiTableColumnFlags_PreferSortDescending : 0),
        wanted_width(column));
  }
  ImGui::TableSetupScrollFreeze(0, 1);
  ImGui::TableNextRow(ImGuiTableRowFlags_Headers);
  for (std::size_t column = 0; column < headers.size(); ++column) {
    ImGui::TableNextColumn();
    const ImVec2 corner = ImGui::GetCursorScreenPos();
    Rect area{corner, corner + ImVec2{ImGui::GetContentRegionAvail().x, em()}};
    if ((ImGui::TableGetColumnFlags() & ImGuiTableColumnFlags_IsSorted) != 0)
      area.max.x -= em(0.9F);
    ImGui::PushID(static_cast<int>(column));
    ImGui::TableHeader("##header");
    ImGui::PopID();
    const bool is_figure = column > 0 && view_.has_figures(column);
    (is_figure ? draw_label_at_right : draw_label)(area, headers[column], theme().faint);
  }
}

void DataTable::follow_sorting() {
  ImGuiTableSortSpecs* specs = ImGui::TableGetSortSpecs();
  if (specs == nullptr) return;
  needs_sorting_ |= std::exchange(specs->SpecsDirty, false);
  if (!std::exchange(needs_sorting_, false) || specs->SpecsCount == 0) return;
  view_.sort(specs->Specs->ColumnIndex,
             specs->Specs->SortDirection == ImGuiSortDirection_Descending);
}

bool DataTable::draw_row(std::size_t row) const {
  const std::vector<outline::Cell>& cells = view_.table().rows[row];
  bool is_clicked = false;
  bool is_hovered = false;
  ImGui::TableNextRow();
  for (std::size_t column = 0; column < cells.size(); ++column) {
    ImGui::TableNextColumn();
    const ImVec2 corner = ImGui::GetCursorScreenPos();
    const Rect area{corner, corner + ImVec2{ImGui::GetContentRegionAvail().x, em()}};
    if (column == 0) {
      ImGui::PushID(static_cast<int>(row));
      is_clicked = ImGui::Selectable("##row", false, ImGuiSelectableFlags_SpanAllColumns);
      ImGui::PopID();
      is_hovered = ImGui::IsItemHovered();
      if (is_hovered) copy_on_right_click(view_.row_as_text(row));
    }
    const outline::Cell& cell = cells[column];
    const bool is_figure = column > 0 && view_.has_figures(column);
    (is_figure ? draw_label_at_right : draw_label)(area, cell.text, theme().ink);
    if (!is_hovered || !area.contains(ImGui::GetMousePos()) || ImGui::IsAnyMouseDown()) continue;
    const std::string& whole = cell.full_text.empty() ? cell.text : cell.full_text;
    if (whole != cell.text || width_of(whole) > area.width())
      tooltip(outline::shortened(whole, longest_in_tooltip));
  }
  return is_clicked;
}

std::optional<std::size_t> DataTable::draw(float height) {
  const std::vector<std::string>& headers = view_.table().headers;
  if (headers.empty()) return std::nullopt;
  constexpr ImGuiTableFlags flags = ImGuiTableFlags_Sortable | ImGuiTableFlags_SortTristate |
                                    ImGuiTableFlags_ScrollY | ImGuiTableFlags_RowBg |
                                    ImGuiTableFlags_BordersOuter | ImGuiTableFlags_NoSavedSettings;
  std::optional<std::size_t> clicked;
  const float room = ImGui::GetContentRegionAvail().x - em();
  const std::string id = headers.front() + headers.back();
  // A figure that is cut short reads as another, so a narrow table scrolls sideways.
  const float least_width = total_width(em(9));
  const bool is_narrow = least_width > room;
  if (is_narrow && height > 0) height += ImGui::GetStyle().ScrollbarSize;
  if (!ImGui::BeginTable(id.c_str(), static_cast<int>(headers.size()),
                         flags | (is_narrow ? ImGuiTableFlags_ScrollX : 0), {0, height},
                         is_narrow ? least_width : 0)) {
    return clicked;
  }
  set_up_columns(room);
  follow_sorting();
  ImGuiListClipper clipper;
  for (clipper.Begin(static_cast<int>(view_.shown().size())); clipper.Step();) {
    for (int at = clipper.DisplayStart; at < clipper.DisplayEnd; ++at) {
      if (draw_row(view_.shown()[at])) clicked = view_.shown()[at];
    }
  }
  ImGui::EndTable();
  return clicked;
}

}  // namespace stepscope::viewer
