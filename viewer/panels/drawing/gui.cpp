#include "viewer/panels/drawing/gui.h"

#include <implot.h>

#include <string_view>

#include "viewer/panels/drawing/fonts.h"
#include "viewer/panels/drawing/theme.h"

namespace stepscope::viewer {
namespace {

void add_font(std::string_view file) {
  // The second has the arrows, symbols and scripts that the first lacks.
  for (const bool is_fallback : {false, true}) {
    const std::string_view data = is_fallback ? fallback_font() : file;
    ImFontConfig config;
    config.FontDataOwnedByAtlas = false;
    config.MergeMode = is_fallback;
    ImGui::GetIO().Fonts->AddFontFromMemoryTTF(const_cast<char*>(data.data()),
                                               static_cast<int>(data.size()), 0, &config);
  }
}

}  // namespace

Gui::Gui() {
  ImGui::CreateContext();
  ImPlot::CreateContext();
  ImGuiIO& io = ImGui::GetIO();
  io.IniFilename = nullptr;
  io.ConfigInputTextCursorBlink = false;  // It would need frames while nothing happens.
  add_font(regular_font());
  add_font(bold_font());
  set_theme(true, 1);
}

Gui::~Gui() {
  ImPlot::DestroyContext();
  ImGui::DestroyContext();
}

FontScope::FontScope(Weight weight, float size) {
  ImGui::PushFont(ImGui::GetIO().Fonts->Fonts[weight == Weight::bold ? 1 : 0], em(size));
}

FontScope::~FontScope() { ImGui::PopFont(); }

}  // namespace stepscope::viewer
