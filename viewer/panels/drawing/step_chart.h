#pragma once

#include <optional>

#include "analyzer/report.h"
#include "viewer/model/timeline/series.h"

namespace stepscope::viewer {

// Each step's time, stacked by its parts. Where steps share a pixel, the longest is shown.
class StepChart {
 public:
  explicit StepChart(const analyzer::RankReport& rank);

  // Returns the place of the step that was clicked.
  std::optional<std::uint32_t> draw(float height) const;

 private:
  void set_up_axes() const;
  void draw_bar(std::size_t step, double first, double end) const;
  void show_tooltip(std::size_t step) const;

  const analyzer::RankReport& rank_;
  Series durations_;  // Its times are the steps' places.
};

}  // namespace stepscope::viewer
