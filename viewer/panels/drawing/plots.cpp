#include "viewer/panels/drawing/plots.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "analyzer/units.h"

namespace stepscope::viewer {
namespace {

using analyzer::format_bytes;

Interval time_of_pixel(const TimeAxis& axis, float x) {
  const std::int64_t start_ns = axis.time_at(x);
  return {start_ns, std::max(axis.time_at(x + 1), start_ns + 1)};
}

// Calls `draw(extremes, left, right)` for each run of pixels that cover the same samples.
void for_each_column(const Series& series, const TimeAxis& axis, std::int64_t end_ns, auto draw) {
  const float right = std::min(axis.right(), std::floor(axis.x_of(end_ns)) + 1);
  const auto x_of = [&](std::size_t column) { return axis.left() + static_cast<float>(column); };
  std::vector<Interval> times;
  while (series.size() > 0 && x_of(times.size()) < right)
    times.push_back(time_of_pixel(axis, x_of(times.size())));
  const auto columns = series.extremes_in(times);
  for (std::size_t first = 0, end = 1; first < columns.size(); ++end) {
    if (end < columns.size() && columns[end] == columns[first]) continue;
    if (columns[first]) draw(*columns[first], x_of(first), x_of(end));
    first = end;
  }
}

// Each pixel shows the lowest and the highest value that it covers, over a shade.
void draw_series(const Series& series, const TimeAxis& axis, const ValueAxis& values,
                 std::int64_t end_ns, ImU32 color, ImU32 shade = 0) {
  const float thickness = std::max(em(0.06F), 1.0F);
  for_each_column(series, axis, end_ns, [&](Series::Extremes extremes, float left, float right) {
    const float bottom = values.y_of(series.value(extremes.lowest));
    fill({{left, values.y_of(series.value(extremes.highest)) - thickness}, {right, bottom}}, color);
    fill({{left, bottom}, {right, values.area.max.y}}, shade);
  });
}

// The note goes below the track's name, if there is room.
void draw_plot(const Series& series, const TimeAxis& axis, ValueAxis values, std::int64_t end_ns,
               std::string_view note) {
  const Rect area = values.area;
  values.area.min.y += em(0.15F);
  draw_series(series, axis, values, end_ns, theme().accent, translucent(theme().accent, 0.18F));
  if (area.height() <= em(2)) return;
  draw_label({{area.min.x - em(10), area.min.y + em()}, {area.min.x, area.min.y + em(2)}}, note,
             theme().faint);
}

// Those under the pointer.
void show_values(const Series& series, std::string_view name, const TimeAxis& axis, auto format) {
  const auto here = series.extremes_in(time_of_pixel(axis, ImGui::GetMousePos().x));
  if (!here) return;
  const std::string low = format(series.value(here->lowest));
  const std::string high = format(series.value(here->highest));
  tooltip(name, low == high ? low : fmt::format("{} to {}", low, high));
}

double highest_of(const Series& series) {
  return series.size() == 0 ? 0 : series.value(series.extremes().highest);
}

std::int64_t bytes_in(const analyzer::BytesByCategory& bytes, trace::Category category) {
  return bytes[static_cast<std::size_t>(category)];
}

}  // namespace

float ValueAxis::y_of(double value) const {
  // Halves, since the difference of two doubles may be too large for one.
  const double share = high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5;
  return std::round(area.max.y - static_cast<float>(std::clamp(share, 0.0, 1.0)) * area.height());
}

void draw_counter(const Series& series, std::string_view name, const TimeAxis& axis,
                  const Rect& area, std::int64_t end_ns, bool is_hovered) {
  const auto [lowest, highest] = series.extremes();
  const ValueAxis values{area, series.value(lowest), series.value(highest)};
  draw_plot(series, axis, values, end_ns, fmt::format("{:.4g} to {:.4g}", values.low, values.high));
  if (is_hovered)
    show_values(series, name, axis, [](double value) { return fmt::format("{:.7g}", value); });
}

void draw_machine_plot(const MachinePlot& plot, const TimeAxis& axis, const Rect& area,
                       bool is_hovered) {
  const auto format = [&](double value) { return plot.format(value); };
  const double highest = highest_of(plot.series);
  // A trickle must not look like a flood.
  const double least_top = plot.unit == "%" ? 100 : 1;
  draw_plot(plot.series, axis, {area, 0, std::max(highest, least_top)}, plot.end_ns,
            "up to " + format(highest));
  if (is_hovered && axis.time_at(ImGui::GetMousePos().x) <= plot.end_ns)
    show_values(plot.series, plot.title, axis, format);
}

MemoryPlot::MemoryPlot(const Document& document, const RankView& rank, const MemoryCurve& curve,
                       const TimeAxis& axis, const Rect& area)
    : curve_{curve},
      use_{rank.use_of(curve)},
      has_categories_{use_ != nullptr && use_->has_categories},
      axis_{axis},
      values_{area, 0, std::max({highest_of(curve.total()), highest_of(curve.reserved()), 1.0})},
      end_ns_{rank.on_own_clock(document.extent).end_ns} {
  values_.area.min.y += area.height() > em(3) ? em() : 1;  // For the peak's label.
}

void MemoryPlot::draw_column(std::size_t level, float left, float right) const {
  float bottom = values_.area.max.y;
  if (!has_categories_) {
    fill({{left, values_.y_of(curve_.total().value(level))}, {right, bottom}},
         paint(outline::memory_color));
    return;
  }
  const analyzer::BytesByCategory bytes = curve_.bytes_of(level);
  double sum = 0;
  for (const trace::Category category : outline::stacked_categories) {
    sum += static_cast<double>(bytes_in(bytes, category));
    const float top = values_.y_of(sum);
    if (top >= bottom) continue;
    fill({{left, top}, {right, bottom}}, paint(outline::color_of(category)));
    bottom = top;
  }
}

void MemoryPlot::draw_peak() const {
  const std::size_t peak = curve_.total().extremes().highest;
  const std::int64_t time_ns = curve_.total().time_ns(peak);
  if (values_.area.height() < em(2) || !axis_.shown().contains(time_ns)) return;
  const double bytes = curve_.total().value(peak);
  const ImVec2 tip{axis_.x_of(time_ns), values_.y_of(bytes) - 1};
  ImGui::GetWindowDrawList()->AddTriangleFilled(tip, tip - ImVec2{em(0.25F), em(0.45F)},
                                                tip - ImVec2{-em(0.25F), em(0.45F)}, theme().ink);
  const std::string label = "peak " + format_bytes(static_cast<std::int64_t>(bytes));
  const float width = width_of(label) + 1;
  const bool fits_at_right = tip.x + em() + width < axis_.right();
  const float left = fits_at_right ? tip.x + em(0.5F) : tip.x - em(0.5F) - width;
  const Rect area{{left, tip.y - em(0.85F)}, {left + width, tip.y}};
  fill(area, translucent(theme().page, 0.75F));
  draw_label(area, label, theme().ink);
}

void MemoryPlot::draw() const {
  for_each_column(curve_.total(), axis_, end_ns_,
                  [this](Series::Extremes extremes, float left, float right) {
                    draw_column(extremes.highest, left, right);
                  });
  draw_series(curve_.reserved(), axis_, values_, end_ns_, theme().faint);
  draw_peak();
}

void MemoryPlot::draw_scale() const {
  const double least_step = values_.high * em(2.2F) / std::max(values_.area.height(), em());
  const double step = std::exp2(std::ceil(std::log2(std::max(least_step, 1.0))));
  for (int line = 0; line * step <= values_.high; ++line) {
    const float y = values_.y_of(line * step);
    fill({{axis_.left(), y}, {axis_.right(), y + 1}}, translucent(theme().rule, 0.6F));
    draw_label_at_right({{0, y - em()}, {axis_.left() - em(0.5F), y + em()}},
                        format_bytes(std::llround(line * step)), theme().faint);
  }
}

std::optional<std::size_t> MemoryPlot::level_at(float x) const {
  const auto extremes = curve_.total().extremes_in(time_of_pixel(axis_, std::floor(x)));
  return extremes ? std::optional<std::size_t>{extremes->highest} : std::nullopt;
}

void MemoryPlot::show_tooltip(std::size_t level) const {
  const analyzer::MemorySample sample = curve_.level(level);
  std::string lines;
  if (sample.reserved_bytes) lines += "reserved: " + format_bytes(*sample.reserved_bytes) + '\n';
  for (const trace::Category category : outline::stacked_categories | std::views::reverse) {
    const std::int64_t bytes = bytes_in(sample.bytes, category);
    if (has_categories_ && bytes != 0)
      lines += fmt::format("{}: {}\n", trace::name_of(category), format_bytes(bytes));
  }
  tooltip(format_bytes(sample.total_bytes) + " in use", lines);
}

std::vector<LegendEntry> MemoryPlot::legend_entries() const {
  std::vector<LegendEntry> entries;
  if (!has_categories_) entries.push_back({"in use", paint(outline::memory_color)});
  for (const trace::Category category : outline::stacked_categories) {
    if (has_categories_ && bytes_in(use_->peak_by_category, category) > 0)
      entries.push_back(
          {std::string{trace::name_of(category)}, paint(outline::color_of(category))});
  }
  if (curve_.reserved().size() > 0) entries.push_back({"reserved (line)", theme().faint});
  if (has_categories_ && use_->has_inferred_categories)
    entries.push_back({"The categories are inferred.", 0});
  return entries;
}

}  // namespace stepscope::viewer
