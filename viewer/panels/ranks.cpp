#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analyzer/units.h"
#include "outline/printable.h"
#include "viewer/model/job_words.h"
#include "viewer/panels/drawing/data_table.h"
#include "viewer/panels/drawing/heat_map.h"
#include "viewer/panels/drawing/widgets.h"
#include "viewer/panels/panel.h"

namespace stepscope::viewer {
namespace {

using analyzer::format_duration;
using analyzer::RankCommunication;

constexpr std::size_t most_columns = 200;
constexpr std::size_t most_rows_of_steps = 64;
// Beyond this, a row and a column for each rank would have cells too small to see.
constexpr std::size_t most_ranks_in_pairs = 32;
constexpr std::size_t most_rows = 1000;
constexpr std::size_t most_rows_unscrolled = 10;

struct WaitFigure {
  const char* name;
  std::int64_t RankCommunication::* field;
};

constexpr std::array wait_figures{
    WaitFigure{"waits that it began", &RankCommunication::caused_waiting_ns},
    WaitFigure{"its own waiting", &RankCommunication::waiting_ns},
    WaitFigure{"its transfers", &RankCommunication::transfer_ns}};

class RanksPanel final : public Panel {
 public:
  explicit RanksPanel(Focus& focus)
      : focus_{focus},
        report_{focus.document.report},
        has_waits_{std::ranges::any_of(
            report_.ranks,
            [](const auto& rank) { return !rank.communication.waited_for.empty(); })},
        headline_{
            outline::printable(fmt::to_string(fmt::join(outline::headline(report_), "  ·  ")))},
        origins_{outline::printable(origins_line(report_))} {
    for (outline::Table& table :
         outline::job_tables(report_, std::max(most_rows, report_.ranks.size())))
      tables_.emplace_back(std::move(table));
    for (const analyzer::Part part : analyzer::all_parts) {
      const auto has_it = [part](const auto& rank) { return rank.parts.steady_ns[part] > 0; };
      if (std::ranges::any_of(report_.ranks, has_it)) measures_.emplace_back(part);
    }
    // Ranks that wait for each other take equally long. What differs is who does the waiting.
    if (has_waits_ && std::ranges::count(measures_, analyzer::Part::communication) > 0)
      measure_ = analyzer::Part::communication;
  }

  void draw() override {
    if (report_.ranks.size() > 1) draw_shape();
    const auto ranks = static_cast<float>(report_.ranks.size());
    const float height = std::min(em(2) * ranks + em(5), ImGui::GetContentRegionAvail().y * 0.55F);
    {
      const Pane pane{"steps", {ImGui::GetContentRegionAvail().x * 0.55F, height + em(2)}};
      draw_steps(height);
    }
    ImGui::SameLine(0, em());
    {
      const Pane pane{"waits", {0, height + em(2)}};
      ImGui::AlignTextToFramePadding();
      if (has_waits_ && report_.ranks.size() > most_ranks_in_pairs) {
        draw_each_rank(height);
      } else {
        draw_waits(height);
      }
    }
    const Pane pane{"tables"};
    for (DataTable& table : tables_) {
      const float room = &table == &tables_.back() ? ImGui::GetContentRegionAvail().y : 0;
      const float most = std::max(room, em(1.25F) * (most_rows_unscrolled + 1));
      const auto row = table.draw(std::min(table.full_height(), most));
      // These tables have every rank, in order.
      if (row && table.view().table().headers.front() == "Rank")
        focus_.choose({report_.ranks[*row].rank});
    }
  }

  std::string as_text() const override {
    std::string lines;
    for (const DataTable& table : tables_) lines += table.view().as_text() + '\n';
    return lines;
  }

 private:
  using Measure = std::optional<analyzer::Part>;

  static std::string name_of(Measure measure) {
    return std::string{measure ? outline::words_for(*measure) : "step time"};
  }

  void draw_shape() {
    heading(headline_);
    if (!origins_.empty()) paragraph(origins_);
    const std::string& groups = groups_.get(focus_.rank, [&] {
      return outline::printable(groups_line(report_.job, *focus_.rank_view().report));
    });
    if (!groups.empty()) paragraph(groups, theme().faint);
  }

  void draw_steps(float height) {
    ImGui::AlignTextToFramePadding();
    heading("Ranks by step");
    ImGui::SameLine(0, em());
    ImGui::SetNextItemWidth(em(13));
    if (ImGui::BeginCombo("##measure", name_of(measure_).c_str(), ImGuiComboFlags_HeightLarge)) {
      for (const Measure& measure : measures_) {
        if (ImGui::Selectable(name_of(measure).c_str(), measure == measure_)) measure_ = measure;
      }
      ImGui::EndCombo();
    }
    const RankGrid& grid = steps_.get(measure_, [&] {
      return grid_of_steps(report_, measure_, most_columns, most_rows_of_steps);
    });
    if (grid.rows.size() < report_.ranks.size()) {
      ImGui::SameLine(0, em());
      text("A row shows the most unusual of its ranks.", theme().faint);
    }
    const auto hovered =
        draw_heat_map(grid, grid.columns.empty() ? "The whole trace" : "Step", height);
    if (hovered) offer(*grid.rows[hovered->row][hovered->column], name_of(measure_));
  }

  void draw_each_rank(float height) {
    heading("Each rank");
    ImGui::SameLine(0, em());
    ImGui::SetNextItemWidth(em(13));
    if (ImGui::BeginCombo("##figure", figure_->name)) {
      for (const WaitFigure& figure : wait_figures) {
        if (ImGui::Selectable(figure.name, &figure == figure_)) figure_ = &figure;
      }
      ImGui::EndCombo();
    }
    const RankGrid& grid =
        waits_.get(figure_, [&] { return grid_of_ranks(report_, figure_->field); });
    const auto hovered = draw_heat_map(grid, "Ranks after the first of the row", height);
    if (hovered) offer(*grid.rows[hovered->row][hovered->column], figure_->name);
  }

  // Tells of the cell under the pointer, and goes to its rank on a click.
  void offer(const RankGrid::Cell& cell, std::string_view figure) {
    const analyzer::RankReport& rank = report_.ranks[cell.rank];
    Focus::RankChoice choice{rank.rank};
    std::string title = outline::printable(name_with_host(rank));
    if (cell.step) {
      choice.step = rank.steps[*cell.step].number;
      title += fmt::format(": Step {}{}", *choice.step, cell.is_warmup ? " (warm-up)" : "");
    }
    if (is_click_without_drag()) focus_.choose(choice);
    tooltip(title, fmt::format("{}: {}", figure, format_duration(cell.ns)));
  }

  void draw_waits(float height) {
    heading("Who waited for whom");
    if (!has_waits_) {
      paragraph(report_.ranks.size() == 1
                    ? "This is one rank. Open the traces of all ranks of a job together, or their "
                      "folder, to compare them."
                    : "No collective was found on more than one rank.",
                theme().faint);
      return;
    }
    const RankGrid& grid = waits_.get(nullptr, [&] { return grid_of_waits(report_); });
    const auto hovered = draw_heat_map(grid, "Waited for rank", height);
    if (!hovered) return;
    tooltip(fmt::format("Rank {} waited for rank {}", grid.columns[hovered->row],
                        grid.columns[hovered->column]),
            format_duration(grid.rows[hovered->row][hovered->column]->ns) + " in all");
  }

  Focus& focus_;
  const analyzer::Report& report_;
  bool has_waits_;
  std::string headline_;
  std::string origins_;
  Cached<std::size_t, std::string> groups_;
  const WaitFigure* figure_ = wait_figures.data();
  Cached<const WaitFigure*, RankGrid> waits_;
  std::vector<DataTable> tables_;
  std::vector<Measure> measures_{std::nullopt};
  Measure measure_;
  Cached<Measure, RankGrid> steps_;
};

}  // namespace

std::unique_ptr<Panel> make_ranks_panel(Focus& focus) {
  return std::make_unique<RanksPanel>(focus);
}

}  // namespace stepscope::viewer
