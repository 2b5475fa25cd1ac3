#include "viewer/panels/drawing/heat_map.h"

#include <implot.h>

#include <algorithm>
#include <cmath>

#include "analyzer/units.h"
#include "viewer/panels/drawing/widgets.h"

namespace stepscope::viewer {
namespace {

using analyzer::format_duration;

// Viridis is even in lightness, so that colour-blind readers see the same order.
ImU32 heat(double share) {
  const auto clamped = static_cast<float>(std::clamp(share, 0.0, 1.0));
  return ImGui::ColorConvertFloat4ToU32(ImPlot::SampleColormap(clamped, ImPlotColormap_Viridis));
}

void set_up_ticks(ImAxis axis, std::span<const std::int64_t> numbers, float room) {
  const auto stride =
      static_cast<std::size_t>(std::ceil(std::ssize(numbers) / std::max(room, 1.0F)));
  std::vector<double> places;
  std::vector<std::string> labels;
  for (std::size_t at = 0; at < numbers.size(); at += stride) {
    places.push_back(static_cast<double>(at) + 0.5);
    labels.push_back(std::to_string(numbers[at]));
  }
  std::vector<const char*> texts;
  texts.reserve(labels.size());
  for (const std::string& label : labels) texts.push_back(label.c_str());
  ImPlot::SetupAxisTicks(axis, places.data(), static_cast<int>(places.size()), texts.data());
}

void draw_cell(const RankGrid& grid, const RankGrid::Cell& cell, const Rect& area) {
  const double share =
      analyzer::share_of(cell.ns - grid.lowest_ns, grid.highest_ns - grid.lowest_ns);
  const ImVec2 gap{area.width() > 5 ? 1.0F : 0, area.height() > 5 ? 1.0F : 0};
  fill({area.min, area.max - gap}, translucent(heat(share), cell.is_warmup ? 0.5F : 1));
  if (area.width() < em(3.2F) || area.height() < em(0.9F)) return;
  const std::string label = format_duration(cell.ns);
  draw_label({{area.min.x + (area.width() - width_of(label)) / 2, area.min.y}, area.max}, label,
             share > 0.55 ? ink_on_bars : paint(0xffffff));
}

void draw_scale(const RankGrid& grid) {
  constexpr int bands = 24;
  text(format_duration(grid.lowest_ns), theme().faint);
  ImGui::SameLine();
  ImGui::Dummy({bands * em(0.3F), ImGui::GetFontSize()});
  for (int band = 0; band < bands; ++band) {
    const ImVec2 corner = ImGui::GetItemRectMin() + ImVec2{band * em(0.3F), em(0.2F)};
    fill({corner, corner + ImVec2{em(0.3F), em(0.5F)}}, heat(band / (bands - 1.0)));
  }
  ImGui::SameLine();
  text(format_duration(grid.highest_ns), theme().faint);
}

}  // namespace

std::optional<HeatMapCell> draw_heat_map(const RankGrid& grid, const char* column_title,
                                         float height) {
  std::optional<HeatMapCell> hovered;
  const FontScope font{Weight::regular, 0.85F};
  const float width = ImGui::GetContentRegionAvail().x;
  if (!ImPlot::BeginPlot(column_title, {-1, height - em(1.3F)}, ImPlotFlags_CanvasOnly))
    return hovered;
  constexpr ImPlotAxisFlags bare = ImPlotAxisFlags_NoGridLines | ImPlotAxisFlags_NoTickMarks;
  ImPlot::SetupAxes(column_title, "Rank",
                    bare | (grid.columns.empty() ? ImPlotAxisFlags_NoTickLabels : 0),
                    bare | ImPlotAxisFlags_Invert);
  ImPlot::SetupAxesLimits(0, std::ssize(grid.rows.front()), 0, std::ssize(grid.rows),
                          ImPlotCond_Always);
  if (!grid.columns.empty()) set_up_ticks(ImAxis_X1, grid.columns, width / em(3.5F));
  set_up_ticks(ImAxis_Y1, grid.first_ranks, (height - em(4)) / em(0.9F));

  ImPlot::PushPlotClipRect();
  const auto corner_of = [](std::size_t row, std::size_t column) {
    const ImVec2 exact =
        ImPlot::PlotToPixels(static_cast<double>(column), static_cast<double>(row));
    return ImVec2{std::round(exact.x), std::round(exact.y)};
  };
  for (std::size_t row = 0; row < grid.rows.size(); ++row) {
    for (std::size_t column = 0; column < grid.rows[row].size(); ++column) {
      const Rect area{corner_of(row, column), corner_of(row + 1, column + 1)};
      if (const auto& cell = grid.rows[row][column]) {
        draw_cell(grid, *cell, area);
        if (ImPlot::IsPlotHovered() && area.contains(ImGui::GetMousePos())) hovered = {row, column};
      } else {
        fill({area.min, area.max - ImVec2{1, 1}}, theme().panel);
      }
    }
  }
  ImPlot::PopPlotClipRect();
  ImPlot::EndPlot();
  draw_scale(grid);
  return hovered;
}

}  // namespace stepscope::viewer
