#include "viewer/panels/timeline/inspector.h"

#include <algorithm>

#include "viewer/panels/drawing/widgets.h"

namespace stepscope::viewer {
namespace {

constexpr std::size_t longest_in_a_column = 70;

void draw_facts(const char* id, std::span<const Details::Fact* const> facts, std::size_t columns) {
  if (facts.empty() || !ImGui::BeginTable(id, 2 * static_cast<int>(columns))) return;
  for (std::size_t column = 0; column < columns; ++column) {
    ImGui::TableSetupColumn(nullptr, ImGuiTableColumnFlags_WidthFixed, em(5.6F));
    ImGui::TableSetupColumn(nullptr, ImGuiTableColumnFlags_WidthStretch, 1);
  }
  const std::size_t rows = (facts.size() + columns - 1) / columns;
  for (std::size_t row = 0; row < rows; ++row) {
    ImGui::TableNextRow();
    for (std::size_t at = row; at < facts.size(); at += rows) {
      ImGui::TableNextColumn();
      paragraph(facts[at]->label, theme().faint);
      ImGui::TableNextColumn();
      paragraph(facts[at]->value);
    }
  }
  ImGui::EndTable();
}

}  // namespace

void Inspector::draw_event(const Details& details) {
  if (ImGui::Button("Zoom to it")) focus_.zoom_to_selection();
  ImGui::SameLine();
  if (ImGui::Button("Copy")) ImGui::SetClipboardText(details.as_text().c_str());
  for (const Details::Link& link : details.links) {
    ImGui::SameLine();
    if (ImGui::Button(link.label.c_str())) focus_.go_to(link.event);
  }
  ImGui::SameLine(0, em());
  {
    const FontScope font{Weight::bold};
    text(details.title);
  }
  std::vector<const Details::Fact*> brief;
  std::vector<const Details::Fact*> long_ones;
  for (const Details::Fact& fact : details.facts)
    (fact.value.size() > longest_in_a_column ? long_ones : brief).push_back(&fact);
  const Pane pane{"facts"};
  const float columns = std::clamp(ImGui::GetContentRegionAvail().x / em(24), 1.0F, 3.0F);
  draw_facts("brief", brief, static_cast<std::size_t>(columns));
  draw_facts("long", long_ones, 1);
}

void Inspector::draw_range(Range& range) {
  {
    const Pane pane{"summary", {ImGui::GetContentRegionAvail().x * 0.3F, 0}};
    heading(range.summary);
    parts_bar(range.parts_ns, em());
    if (ImGui::Button("Zoom to it")) focus_.zoom_to_selection();
    paragraph(range.machine, theme().faint);
  }
  ImGui::SameLine(0, em());
  const Pane pane{"names"};
  range.table.draw_tools(filter_);
  range.table.draw();
}

void Inspector::draw() {
  const Document& document = focus_.document;
  if (const auto event = focus_.selected) {
    draw_event(details_.get(*event, [&] { return details_of(document, *event); }));
  } else if (const auto time = focus_.range) {
    draw_range(range_.get({focus_.rank, *time}, [&] {
      RangeStatistics found = statistics_of(document, focus_.rank, *time);
      return Range{found.parts_ns, std::move(found.summary), std::move(found.machine),
                   DataTable{std::move(found.by_name)}};
    }));
  }
}

std::string Inspector::as_text() const {
  if (focus_.selected) return details_of(focus_.document, *focus_.selected).as_text();
  const Range* range = range_.last();
  return focus_.range && range != nullptr
             ? range->summary + '\n' + range->machine + range->table.view().as_text()
             : "";
}

}  // namespace stepscope::viewer
