#include <fmt/format.h>

#include <algorithm>

#include "analyzer/units.h"
#include "viewer/panels/drawing/data_table.h"
#include "viewer/panels/drawing/heat_map.h"
#include "viewer/panels/drawing/widgets.h"
#include "viewer/panels/panel.h"

namespace stepscope::viewer {
namespace {

using analyzer::format_duration;

constexpr std::size_t most_columns = 200;
constexpr std::size_t most_rows = 1000;
constexpr std::size_t most_rows_unscrolled = 10;

class RanksPanel final : public Panel {
 public:
  explicit RanksPanel(Focus& focus) : focus_{focus}, waits_{grid_of_waits(focus.document)} {
    const analyzer::Report& report = focus.document.report;
    for (outline::Table& table : outline::job_tables(report, most_rows))
      tables_.emplace_back(std::move(table));
    for (const analyzer::Part part : analyzer::all_parts) {
      const auto has_it = [part](const auto& rank) { return rank.parts.steady_ns[part] > 0; };
      if (std::ranges::any_of(report.ranks, has_it)) measures_.emplace_back(part);
    }
    // Ranks that wait for each other take equally long. What differs is who does the waiting.
    if (waits_.highest_ns > 0 && std::ranges::count(measures_, analyzer::Part::communication) > 0)
      measure_ = analyzer::Part::communication;
  }

  void draw() override {
    const auto ranks = static_cast<float>(focus_.document.ranks.size());
    const float height = std::min(em(2) * ranks + em(5), ImGui::GetContentRegionAvail().y * 0.55F);
    {
      const Pane pane{"steps", {ImGui::GetContentRegionAvail().x * 0.55F, height + em(2)}};
      draw_steps(height);
    }
    ImGui::SameLine(0, em());
    {
      const Pane pane{"waits", {0, height + em(2)}};
      draw_waits(height);
    }
    const Pane pane{"tables"};
    for (DataTable& table : tables_) {
      const float room = &table == &tables_.back() ? ImGui::GetContentRegionAvail().y : 0;
      const float most = std::max(room, em(1.25F) * (most_rows_unscrolled + 1));
      table.draw(std::min(table.full_height(), most));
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
    const Document& document = focus_.document;
    const RankGrid& grid = steps_.get(
        measure_, [&] { return grid_of_steps(document.report, measure_, most_columns); });
    const auto hovered =
        draw_heat_map(document, grid, grid.columns.empty() ? "The whole trace" : "Step", height);
    if (!hovered) return;
    const RankGrid::Cell& cell = *grid.rows[hovered->row][hovered->column];
    std::string title = fmt::format("Rank {}", document.model.ranks[hovered->row].rank);
    if (cell.step) {
      const EventRef step{hovered->row, EventType::step, *cell.step};
      title += ": " + document.label_of(step);
      if (is_click_without_drag()) focus_.go_to(step);
    }
    tooltip(title, fmt::format("{}: {}", name_of(measure_), format_duration(cell.ns)));
  }

  void draw_waits(float height) {
    ImGui::AlignTextToFramePadding();
    heading("Who waited for whom");
    if (waits_.highest_ns == 0) {
      paragraph(focus_.document.ranks.size() == 1
                    ? "This is one rank. Open the traces of all ranks of a job together, or their "
                      "folder, to compare them."
                    : "No collective was found on more than one rank.",
                theme().faint);
      return;
    }
    const auto hovered = draw_heat_map(focus_.document, waits_, "Waited for rank", height);
    if (!hovered) return;
    tooltip(fmt::format("Rank {} waited for rank {}", waits_.columns[hovered->row],
                        waits_.columns[hovered->column]),
            format_duration(waits_.rows[hovered->row][hovered->column]->ns) + " in all");
  }

  Focus& focus_;
  RankGrid waits_;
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
