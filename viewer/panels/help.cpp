#include "viewer/panels/help.h"

#include <array>

#include "viewer/panels/drawing/widgets.h"

namespace stepscope::viewer {
namespace {

struct Entry {
  std::string_view keys;
  std::string_view effect;  // Empty for a heading.
};

constexpr auto entries = std::to_array<Entry>({
    {"Everywhere"},
    {"1 to 8", "Switch tabs"},
    {"Ctrl+O", "Open a file or a folder; or drop them on the window"},
    {"Ctrl+C, right click", "Copy the selection or the tab; copy the text under the pointer"},
    {"T", "Dark or light"},
    {"Ctrl with +, -, 0", "Larger, smaller or normal text"},
    {"Ctrl+Q", "Quit"},
    {"Timeline and memory"},
    {"Wheel, W, S", "Zoom about the pointer"},
    {"Drag, A, D", "Pan"},
    {"F", "Fit the whole trace"},
    {"Timeline"},
    {"Click, ←, →", "Select an event, or its neighbour"},
    {"Double click, Z", "Zoom to the selection"},
    {"Shift+drag", "Select a range; or drag on the ruler"},
    {"Shift+wheel, ↑, ↓", "Scroll the tracks"},
    {"/, Ctrl+F", "Search"},
    {"Enter, Shift+Enter", "The next or previous match, or instance of a finding"},
    {"C", "Show the critical path"},
    {"Click a track's name", "Collapse it; its pin keeps it at the top"},
    {"Esc", "Let go of the selection, then of what stands out"},
    {"Flame graphs"},
    {"Click, double click", "Zoom to a bar; find it on the timeline"},
});

}  // namespace

void draw_help(bool opens) {
  if (opens) ImGui::OpenPopup("help");
  ImGui::SetNextWindowPos(ImGui::GetMainViewport()->GetCenter(), ImGuiCond_Always, {0.5F, 0.5F});
  if (!ImGui::BeginPopup("help")) return;
  for (const auto& [keys, effect] : entries) {
    if (effect.empty()) {
      if (keys != entries.front().keys) ImGui::Spacing();
      const FontScope font{Weight::bold, 1.1F};
      text(keys);
      continue;
    }
    text(keys, theme().accent);
    ImGui::SameLine(em(9.5F));
    text(effect);
  }
  const bool is_dismissed = ImGui::IsKeyPressed(ImGuiKey_Escape) ||
                            ImGui::IsKeyPressed(ImGuiKey_F1, false) ||
                            ImGui::IsKeyPressed(ImGuiKey_Slash, false);
  if (is_dismissed && !opens) ImGui::CloseCurrentPopup();
  ImGui::EndPopup();
}

}  // namespace stepscope::viewer
