#include "viewer/panels/workspace.h"

#include <fmt/format.h>

#include <cctype>

#include "viewer/panels/drawing/widgets.h"

namespace stepscope::viewer {
namespace {

constexpr std::array panel_makers{make_overview_panel,  make_timeline_panel, make_memory_panel,
                                  make_operators_panel, make_python_panel,   make_compiles_panel,
                                  make_ranks_panel,     make_compare_panel};
static_assert(panel_makers.size() == trace::count_of<Tab>);

}  // namespace

Workspace::Workspace(std::unique_ptr<Document> document, Tab tab)
    : document_{std::move(document)}, focus_{*document_} {
  focus_.tab = tab;
}

void Workspace::draw_tab(Tab tab) {
  std::string name{trace::name_of(tab)};
  name.front() = static_cast<char>(std::toupper(name.front()));
  const bool is_current = tab == focus_.tab;
  ImGui::PushStyleColor(ImGuiCol_Button, 0);
  ImGui::PushStyleColor(ImGuiCol_Text, is_current ? theme().ink : theme().faint);
  if (ImGui::Button(name.c_str()) || is_pressed(ImGuiKey_1 + static_cast<int>(tab)))
    focus_.tab = tab;
  ImGui::PopStyleColor(2);
  if (!is_current) return;
  const ImVec2 corner = ImGui::GetItemRectMax();
  fill({{ImGui::GetItemRectMin().x, corner.y + em(0.2F)}, corner + ImVec2{0, em(0.35F)}},
       theme().accent);
}

void Workspace::draw_rank_choice() {
  const auto name_of = [](std::int64_t rank) { return fmt::format("Rank {}", rank); };
  const std::int64_t shown = focus_.rank_view().linked.events.rank;
  ImGui::SetNextItemWidth(em(6.8F));
  if (!ImGui::BeginCombo("##rank", name_of(shown).c_str(), ImGuiComboFlags_HeightLarge)) return;
  for (const analyzer::RankReport& each : document_->report.ranks) {
    if (ImGui::Selectable(name_of(each.rank).c_str(), each.rank == shown))
      focus_.choose({each.rank});
    if (each.rank == shown) ImGui::SetItemDefaultFocus();
  }
  ImGui::EndCombo();
}

void Workspace::draw_controls() {
  for (std::size_t tab = 0; tab < panels_.size(); ++tab) {
    if (tab > 0) ImGui::SameLine(0, em(0.15F));
    draw_tab(static_cast<Tab>(tab));
  }
  if (document_->report.ranks.size() == 1) return;
  ImGui::SameLine(0, em());
  draw_rank_choice();
}

void Workspace::draw() {
  std::unique_ptr<Panel>& panel = panel_of(focus_.tab);
  if (!panel) panel = panel_makers.at(static_cast<std::size_t>(focus_.tab))(focus_);
  ImGui::PushID(static_cast<int>(focus_.tab));
  panel->draw();
  ImGui::PopID();
  if (is_pressed(ImGuiMod_Ctrl | ImGuiKey_C)) ImGui::SetClipboardText(panel->as_text().c_str());
}

bool Workspace::is_moving() const {
  const std::unique_ptr<Panel>& panel = panels_.at(static_cast<std::size_t>(focus_.tab));
  return !panel || panel->is_moving();
}

}  // namespace stepscope::viewer
