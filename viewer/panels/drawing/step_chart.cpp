#include "viewer/panels/drawing/step_chart.h"

#include <fmt/format.h>
#include <implot.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "analyzer/units.h"
#include "outline/outline.h"
#include "viewer/model/time_view.h"
#include "viewer/panels/drawing/plot_labels.h"
#include "viewer/panels/drawing/widgets.h"

namespace stepscope::viewer {
namespace {

using analyzer::format_duration;

// So that a few steps do not make bars as wide as the window.
constexpr double fewest_slots = 6;

}  // namespace

StepChart::StepChart(const analyzer::RankReport& rank) : rank_{rank} {
  for (const analyzer::StepFacts& step : rank.step_facts)
    durations_.append(std::ssize(durations_), static_cast<double>(step.cost_ns()));
}

void StepChart::set_up_axes() const {
  const std::size_t count = rank_.steps.size();
  const double slots = std::max(static_cast<double>(count), fewest_slots);
  const auto longest_from = [&](std::size_t first) {
    return durations_.value(durations_.extremes_of(std::min(first, count - 1), count).highest);
  };
  // Warm-up may take a thousand times as long, and would flatten the rest.
  const double top = std::min(longest_from(0), 2 * longest_from(rank_.warmup_steps));
  ImPlot::SetupAxes(nullptr, nullptr, ImPlotAxisFlags_NoGridLines | ImPlotAxisFlags_NoTickMarks,
                    ImPlotAxisFlags_NoTickMarks);
  ImPlot::SetupAxisLimits(ImAxis_X1, -0.5, slots - 0.5, ImPlotCond_Once);
  ImPlot::SetupAxisLimitsConstraints(ImAxis_X1, -0.5, slots - 0.5);
  ImPlot::SetupAxisZoomConstraints(ImAxis_X1, fewest_slots, slots);
  ImPlot::SetupAxisLimits(ImAxis_Y1, 0, std::max(top * 1.05, 1.0), ImPlotCond_Always);
  ImPlot::SetupAxisFormat(ImAxis_Y1, [](double ns, char* buffer, int size, void*) {
    return write_label(format_instant(std::llround(ns)), buffer, size);
  });
  const auto step_label = [](double place, char* buffer, int size, void* data) {
    const auto& steps = *static_cast<const std::vector<trace::Step>*>(data);
    const std::int64_t at = std::llround(place);
    const bool is_step =
        std::abs(place - static_cast<double>(at)) < 1e-6 && at >= 0 && at < std::ssize(steps);
    return write_label(is_step ? std::to_string(steps[at].number) : "", buffer, size);
  };
  ImPlot::SetupAxisFormat(ImAxis_X1, step_label,
                          const_cast<std::vector<trace::Step>*>(&rank_.steps));
}

void StepChart::draw_bar(std::size_t step, double first, double end) const {
  const float left = ImPlot::PlotToPixels(first - 0.5, 0).x;
  const float right = ImPlot::PlotToPixels(end - 0.5, 0).x;
  const float gap = right - left > 4 ? std::max((right - left) * 0.08F, 0.5F) : 0;
  const auto draw_piece = [&](std::int64_t from_ns, std::int64_t to_ns, ImU32 color) {
    const auto y_of = [](std::int64_t ns) {
      return std::max(std::round(ImPlot::PlotToPixels(0, static_cast<double>(ns)).y), 0.0F);
    };
    fill({{std::round(left + gap), y_of(to_ns)}, {std::round(right - gap), y_of(from_ns)}},
         step < rank_.warmup_steps ? translucent(color, 0.45F) : color);
  };
  if (!rank_.steps[step].has_detail) {
    draw_piece(0, rank_.step_facts[step].cost_ns(), theme().rule);
    return;
  }
  std::int64_t below_ns = 0;
  for (const analyzer::Part part : analyzer::all_parts) {
    const std::int64_t ns = rank_.parts.by_step[step][part];
    if (ns > 0) draw_piece(below_ns, below_ns + ns, paint(outline::color_of(part)));
    below_ns += ns;
  }
}

void StepChart::show_tooltip(std::size_t step) const {
  std::string lines;
  for (const analyzer::Part part : analyzer::all_parts | std::views::reverse) {
    const std::int64_t ns = rank_.parts.by_step[step][part];
    if (ns > 0 && rank_.steps[step].has_detail)
      lines += fmt::format("{}: {}\n", outline::words_for(part), format_duration(ns));
  }
  tooltip(fmt::format("Step {}{}: {}", rank_.steps[step].number,
                      step < rank_.warmup_steps ? " (warm-up)" : "",
                      format_duration(rank_.step_facts[step].cost_ns())),
          lines + "Click to see it on the timeline.");
}

std::optional<std::uint32_t> StepChart::draw(float height) const {
  std::optional<std::uint32_t> clicked;
  const std::string id = fmt::format("##{} steps of {}", rank_.steps.size(), rank_.rank);
  if (!ImPlot::BeginPlot(id.c_str(), {-1, height}, ImPlotFlags_CanvasOnly)) return clicked;
  set_up_axes();
  const ImPlotRange shown = ImPlot::GetPlotLimits().X;
  const auto per_bar = static_cast<std::size_t>(
      std::max(std::ceil(2 * shown.Size() / std::max(ImPlot::GetPlotSize().x, 1.0F)), 1.0));
  const double pointed = ImPlot::IsPlotHovered() ? ImPlot::GetPlotMousePos().x + 0.5 : -1;
  ImPlot::PushPlotClipRect();
  for (std::size_t first = static_cast<std::size_t>(std::max(shown.Min, 0.0)) / per_bar * per_bar;
       first < rank_.steps.size() && static_cast<double>(first) < shown.Max + 1; first += per_bar) {
    const std::size_t end = std::min(first + per_bar, rank_.steps.size());
    const std::uint32_t longest = durations_.extremes_of(first, end).highest;
    draw_bar(longest, static_cast<double>(first), static_cast<double>(end));
    if (pointed < static_cast<double>(first) || pointed >= static_cast<double>(end)) continue;
    show_tooltip(longest);
    if (is_click_without_drag()) clicked = longest;
  }
  if (rank_.step_times) {
    const auto median_ns = static_cast<double>(rank_.step_times->median_ns);
    fill({ImPlot::PlotToPixels(shown.Min, median_ns),
          ImPlot::PlotToPixels(shown.Max, median_ns) + ImVec2{0, 1}},
         theme().ink);
  }
  ImPlot::PopPlotClipRect();
  ImPlot::EndPlot();
  return clicked;
}

}  // namespace stepscope::viewer
