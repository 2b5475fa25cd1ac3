#include "viewer/panels/drawing/roofline_plot.h"

#include <fmt/format.h>
#include <implot.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "analyzer/units.h"
#include "outline/printable.h"
#include "viewer/panels/drawing/plot_labels.h"
#include "viewer/panels/drawing/widgets.h"

namespace stepscope::viewer {
namespace {

using analyzer::format_rate;
using analyzer::Roofline;

ImPlotPoint place_of(const Roofline::Point& point) {
  return {*point.flops / *point.bytes, *point.flops_per_s()};
}

const outline::RoleColor& look_of(const Roofline::Point& point) {
  const auto& colors = outline::roofline_colors;
  const auto* own = std::ranges::find(colors, point.role, &outline::RoleColor::role);
  return own == colors.end() ? colors.back() : *own;
}

void set_up_axes(const Roofline& roofline, std::span<const Roofline::Point* const> points) {
  std::vector<ImPlotPoint> places;
  for (const Roofline::Point* point : points) places.push_back(place_of(*point));
  for (const Roofline::Ceiling& ceiling : roofline.ceilings) {
    const double rate = ceiling.flops_per_s;
    places.emplace_back(roofline.peak_bytes_per_s ? 2 * rate / *roofline.peak_bytes_per_s : 1,
                        rate);
  }
  const auto [left, right] = std::ranges::minmax(places, {}, &ImPlotPoint::x);
  const auto [low, high] = std::ranges::minmax(places, {}, &ImPlotPoint::y);
  ImPlot::SetupAxes("FLOPs for each byte", nullptr, ImPlotAxisFlags_NoTickMarks,
                    ImPlotAxisFlags_NoTickMarks);
  ImPlot::SetupAxisScale(ImAxis_X1, ImPlotScale_Log10);
  ImPlot::SetupAxisScale(ImAxis_Y1, ImPlotScale_Log10);
  // The right has room for the names of the ceilings.
  ImPlot::SetupAxesLimits(left.x / 4, right.x * 20, low.y / 4, high.y * 4, ImPlotCond_Always);
  ImPlot::SetupAxisFormat(ImAxis_Y1, [](double rate, char* buffer, int size, void*) {
    return write_label(format_rate(rate, "FLOP/s"), buffer, size);
  });
}

void draw_ceilings(const Roofline& roofline) {
  const ImPlotRange shown = ImPlot::GetPlotLimits().X;
  std::vector<Roofline::Ceiling> ceilings = roofline.ceilings;
  std::ranges::sort(ceilings, std::ranges::greater{}, &Roofline::Ceiling::flops_per_s);
  float free_from = 0;
  for (const auto& [precision, rate] : ceilings) {
    const auto bandwidth = roofline.peak_bytes_per_s;
    const ImVec2 end = ImPlot::PlotToPixels(shown.Max, rate);
    const std::array corners{
        ImPlot::PlotToPixels(shown.Min, bandwidth ? shown.Min * *bandwidth : rate),
        ImPlot::PlotToPixels(bandwidth ? rate / *bandwidth : shown.Min, rate), end};
    ImPlot::GetPlotDrawList()->AddPolyline(corners.data(), corners.size(), theme().faint, 0, 1);
    const float top = std::max(end.y - em(0.85F), free_from);
    free_from = top + em(0.85F);
    draw_label_at_right(
        {{0, top}, {end.x - em(0.2F), free_from}},
        fmt::format("{} {}", trace::name_of(precision), format_rate(rate, "FLOP/s")), theme().ink);
  }
}

void show_tooltip(const Roofline::Point& point) {
  std::string rate = format_rate(*point.flops_per_s(), "FLOP/s");
  if (point.share_of_limit)
    rate += fmt::format(", {} of the limit", analyzer::format_share(*point.share_of_limit));
  tooltip(outline::printable(point.name),
          fmt::format("{}\n{}\n{} in {}", outline::printable(point.shapes), rate,
                      analyzer::format_duration(point.total_ns),
                      analyzer::format_count(point.count, "call")));
}

}  // namespace

const Roofline::Point* draw_roofline(const Roofline& roofline) {
  std::vector<const Roofline::Point*> points;
  for (const Roofline::Point& point : roofline.points) {
    if (point.is_plotted()) points.push_back(&point);
  }
  if (points.empty()) {
    paragraph("No operator of this trace has the shapes that its cost follows from.",
              theme().faint);
    return nullptr;
  }
  std::vector<LegendEntry> entries;
  for (const outline::RoleColor& look : outline::roofline_colors) {
    const std::string name{look.role == trace::Role::none ? "other" : trace::name_of(look.role)};
    if (std::ranges::any_of(points, [&](const auto* point) { return &look_of(*point) == &look; }))
      entries.push_back({name, paint(look.color)});
  }
  ImGui::SameLine(0, em());
  legend(entries);

  const FontScope font{Weight::regular, 0.85F};
  if (!ImPlot::BeginPlot("##roofline", {-1, -1}, ImPlotFlags_CanvasOnly)) return nullptr;
  set_up_axes(roofline, points);
  ImPlot::PushPlotClipRect();
  draw_ceilings(roofline);
  const Roofline::Point* hovered = nullptr;
  for (const Roofline::Point* point : points) {
    const double weight = analyzer::share_of(point->total_ns, points.front()->total_ns);
    const float radius = em(1) * static_cast<float>(0.16 + 0.6 * std::sqrt(weight));
    const ImVec2 middle = ImPlot::PlotToPixels(place_of(*point));
    ImPlot::GetPlotDrawList()->AddCircleFilled(middle, radius, paint(look_of(*point).color, 180));
    const ImVec2 offset = ImGui::GetMousePos() - middle;
    if (ImPlot::IsPlotHovered() && std::hypot(offset.x, offset.y) <= radius) hovered = point;
  }
  ImPlot::PopPlotClipRect();
  ImPlot::EndPlot();
  if (hovered != nullptr) show_tooltip(*hovered);
  return is_click_without_drag() ? hovered : nullptr;
}

}  // namespace stepscope::viewer
