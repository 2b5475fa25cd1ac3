// Counters and memory over time. Axes are on the rank's own clock.
#pragma once

#include "viewer/panels/drawing/time_axis.h"

namespace stepscope::viewer {

// Values up the screen.
struct ValueAxis {
  Rect area;
  double low = 0;
  double high = 1;

  float y_of(double value) const;
};

// With its range, and its value under the pointer.
void draw_counter(const Series& series, std::string_view name, const TimeAxis& axis,
                  const Rect& area, std::int64_t end_ns, bool is_hovered);
// From 0 up, with its unit.
void draw_machine_plot(const MachinePlot& plot, const TimeAxis& axis, const Rect& area,
                       bool is_hovered);

class MemoryPlot {
 public:
  MemoryPlot(const Document& document, const RankView& rank, const MemoryCurve& curve,
             const TimeAxis& axis, const Rect& area);

  // Each pixel shows the categories at its highest total.
  void draw() const;
  // Byte counts to the left of the area, with their lines.
  void draw_scale() const;
  std::optional<std::size_t> level_at(float x) const;
  void show_tooltip(std::size_t level) const;
  std::vector<LegendEntry> legend_entries() const;

 private:
  void draw_column(std::size_t level, float left, float right) const;
  void draw_peak() const;

  const MemoryCurve& curve_;
  const analyzer::MemoryUse* use_;
  bool has_categories_;
  TimeAxis axis_;
  ValueAxis values_;
  std::int64_t end_ns_;
};

}  // namespace stepscope::viewer
