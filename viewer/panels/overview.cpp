#include <fmt/format.h>
#include <fmt/ranges.h>

#include "outline/hang.h"
#include "outline/printable.h"
#include "outline/tables/critical_path.h"
#include "outline/tables/explained_step.h"
#include "outline/tables/owners.h"
#include "viewer/panels/drawing/data_table.h"
#include "viewer/panels/drawing/step_chart.h"
#include "viewer/panels/drawing/widgets.h"
#include "viewer/panels/panel.h"

namespace stepscope::viewer {
namespace {

using outline::printable;

constexpr std::size_t rows_per_table = 8;

void draw_fact(std::string_view fact) {
  const ImVec2 padding{em(0.7F), em(0.3F)};
  ImGui::Dummy(ImVec2{width_of(fact), ImGui::GetFontSize()} + padding * 2);
  copy_on_right_click(fact);
  const Rect area{ImGui::GetItemRectMin(), ImGui::GetItemRectMax()};
  ImGui::GetWindowDrawList()->AddRectFilled(area.min, area.max, theme().panel, em(0.3F));
  draw_label({area.min + padding, area.max - ImVec2{0, padding.y}}, fact, theme().ink);
}

void draw_plan(const outline::PlanChart& plan) {
  paragraph(plan.sentence);
  const float label_width = em(13);
  for (const auto& [label, time, share] : plan.rows) {
    ImGui::Dummy({ImGui::GetContentRegionAvail().x, em(1.1F)});
    const Rect row{ImGui::GetItemRectMin(), ImGui::GetItemRectMax()};
    const float left = row.min.x + label_width;
    draw_label({row.min, {left, row.max.y}}, fmt::format("{}: {}", label, time), theme().ink);
    fill({{left, row.min.y},
          {left + static_cast<float>(share) * std::max(row.max.x - left, 0.0F), row.max.y}},
         theme().accent);
  }
}

// Returns whether it was clicked.
bool draw_finding(const outline::Advice& advice, std::ptrdiff_t number) {
  const analyzer::Finding& finding = *advice.finding;
  const Pane card{finding.rule.c_str(),
                  {},
                  ImGuiChildFlags_AutoResizeY | ImGuiChildFlags_AlwaysUseWindowPadding};
  const bool is_hovered = ImGui::IsWindowHovered();
  const Rect area{ImGui::GetWindowPos(), ImGui::GetWindowPos() + ImGui::GetWindowSize()};
  ImDrawList& canvas = *ImGui::GetWindowDrawList();
  canvas.PushClipRect(area.min, area.max, true);
  fill(area, is_hovered ? blend(theme().panel, theme().accent, 0.12F) : theme().panel);
  fill({area.min, {area.min.x + em(0.2F), area.max.y}}, theme().accent);
  canvas.PopClipRect();
  heading(fmt::format("{}. {}", number, printable(advice.title)));
  paragraph(printable(finding.location), theme().accent);
  paragraph(printable(advice.summary), theme().faint);
  paragraph(printable(finding.fix));
  const FontScope font{Weight::regular, 0.85F};
  paragraph(printable(advice.basis), theme().faint);
  if (is_hovered) ImGui::SetMouseCursor(ImGuiMouseCursor_Hand);
  return is_hovered && is_click_without_drag();
}

class OverviewPanel final : public Panel {
 public:
  explicit OverviewPanel(Focus& focus)
      : focus_{focus},
        headline_{outline::headline(focus.document.report)},
        step_notes_{outline::step_notes(focus.document.report)},
        advice_{outline::advice(focus.document.report)},
        plan_{outline::plan_chart(focus.document.report)},
        findings_heading_{outline::findings_heading(focus.document.report)},
        checks_line_{outline::checks_line(focus.document.report)},
        warnings_{outline::warnings(focus.document.report)},
        rule_notes_{outline::rule_notes(focus.document.report)} {
    for (outline::Table& table : outline::hang_tables(focus.document.report, rows_per_table))
      hang_tables_.emplace_back(std::move(table));
  }

  void draw() override {
    draw_verdict();
    ImGui::Spacing();
    {
      const Pane findings{"findings", {ImGui::GetContentRegionAvail().x * 0.52F, 0}};
      draw_findings();
    }
    ImGui::SameLine(0, em());
    const Pane steps{"steps"};
    for (DataTable& table : hang_tables_) table.draw(table.full_height());
    if (!shows_only_flight_records_) draw_steps();
  }

  std::string as_text() const override {
    std::string lines = fmt::format("{}\n", fmt::join(headline_, "   "));
    for (const std::string& warning : warnings_) lines += printable(warning) + '\n';
    for (const auto& [finding, title, summary, basis, is_minor] : advice_) {
      for (const std::string& line : {title, finding->location, summary, finding->fix})
        lines += line.empty() ? "" : '\n' + printable(line);
      lines += '\n';
    }
    return lines;
  }

 private:
  struct OfRank {
    StepChart chart;
    std::vector<DataTable> tables;
  };

  void draw_verdict() {
    {
      const FontScope font{Weight::regular, 1.1F};
      for (const std::string& fact : headline_) {
        if (&fact != headline_.data()) same_line_if_room(width_of(fact) + em(1.4F));
        draw_fact(printable(fact));
      }
    }
    parts_bar(focus_.rank_view().report->parts.steady_ns, em(1.1F));
    const analyzer::RankReport* shown = focus_.rank_view().report;
    paragraph(shown->rank == outline::featured_rank(focus_.document.report)->rank
                  ? printable(fmt::to_string(fmt::join(step_notes_, " ")))
                  : fmt::format("These are the shares of rank {}.", shown->rank),
              theme().faint);
    if (const std::string run = outline::run_line(*shown); !run.empty())
      paragraph(run, theme().faint);
  }

  void draw_findings() {
    for (const std::string& warning : warnings_) paragraph(printable(warning), theme().alert);
    heading(findings_heading_);
    if (!advice_.empty()) {
      ImGui::SameLine(0, em());
      text("Click one to see it on the timeline.", theme().faint);
    }
    draw_plan(plan_);
    for (const outline::Advice& advice : advice_) {
      if (draw_finding(advice, &advice - advice_.data() + 1)) focus_.go_to(*advice.finding);
    }
    ImGui::Spacing();
    heading("Health");
    paragraph(focus_.document.report.health.is_complete()
                  ? "The trace is complete: nothing was cut off or dropped."
                  : "The trace is not complete, so figures may be too low.",
              theme().faint);
    paragraph(checks_line_, theme().faint);
    for (const std::string& note : rule_notes_) paragraph(printable(note), theme().faint);
  }

  void draw_steps() {
    const analyzer::RankReport& rank = *focus_.rank_view().report;
    OfRank& shown = of_rank_.get(focus_.rank, [&] {
      return OfRank{StepChart{rank},
                    {DataTable{outline::explained_step_table(rank, rows_per_table)},
                     DataTable{outline::phases_table(rank)},
                     DataTable{outline::critical_path_table(rank, rows_per_table)}}};
    });
    heading("Step time");
    float spare = ImGui::GetContentRegionAvail().y - em(4);
    for (const DataTable& table : shown.tables) spare -= table.is_empty() ? 0 : table.full_height();
    const float chart_height = std::clamp(spare, em(10), em(22));
    if (rank.steps.empty()) {
      paragraph("The trace has no steps, so the figures are of all of it.", theme().faint);
    } else if (const auto step = shown.chart.draw(chart_height)) {
      focus_.go_to(EventRef{focus_.rank, EventType::step, *step});
    }
    for (DataTable& table : shown.tables) {
      if (!table.is_empty()) table.draw(table.full_height());
    }
    paragraph(printable(outline::step_sources_line(rank)), theme().faint);
  }

  Focus& focus_;
  std::vector<std::string> headline_;
  std::vector<std::string> step_notes_;
  std::vector<outline::Advice> advice_;
  outline::PlanChart plan_;
  std::string findings_heading_;
  std::string checks_line_;
  std::vector<std::string> warnings_;
  std::vector<std::string> rule_notes_;
  std::vector<DataTable> hang_tables_;
  bool shows_only_flight_records_ = outline::shows_only_flight_records(focus_.document.report);
  Cached<std::size_t, OfRank> of_rank_;
};

}  // namespace

std::unique_ptr<Panel> make_overview_panel(Focus& focus) {
  return std::make_unique<OverviewPanel>(focus);
}

}  // namespace stepscope::viewer
