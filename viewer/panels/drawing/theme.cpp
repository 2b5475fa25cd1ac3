#include "viewer/panels/drawing/theme.h"

#include <implot.h>

#include <cmath>
#include <initializer_list>

namespace stepscope::viewer {
namespace {

constexpr float text_size = 18;

constexpr Theme dark{paint(0x14171c), paint(0x1e232b), paint(0xe4e8ee), paint(0x9aa4b2),
                     paint(0x333a45), paint(0x56b4e9), paint(0xe69f00)};
constexpr Theme light{paint(0xffffff), paint(0xf5f6f8), paint(0x1c2128), paint(0x5f6875),
                      paint(0xdde1e6), paint(0x0072b2), paint(0xd55e00)};

const Theme* current = &dark;
float current_text_size = text_size;

void set_colors(ImGuiStyle& style) {
  const auto set = [&](ImU32 color, std::initializer_list<ImGuiCol> uses) {
    for (const ImGuiCol use : uses) style.Colors[use] = ImGui::ColorConvertU32ToFloat4(color);
  };
  const auto& [page, panel, ink, faint, rule, accent, alert] = *current;
  set(ink, {ImGuiCol_Text, ImGuiCol_InputTextCursor});
  set(faint, {ImGuiCol_TextDisabled, ImGuiCol_ScrollbarGrabActive});
  set(page, {ImGuiCol_WindowBg});
  set(panel, {ImGuiCol_PopupBg, ImGuiCol_TableHeaderBg, ImGuiCol_TitleBg, ImGuiCol_TitleBgActive});
  set(blend(panel, rule, 0.5F), {ImGuiCol_FrameBg, ImGuiCol_Button});
  set(rule, {ImGuiCol_Border, ImGuiCol_Separator, ImGuiCol_TableBorderStrong});
  set(blend(page, rule, 0.5F), {ImGuiCol_TableBorderLight});
  set(blend(rule, faint, 0.3F), {ImGuiCol_ScrollbarGrab});
  set(blend(rule, faint, 0.6F), {ImGuiCol_ScrollbarGrabHovered});
  set(translucent(accent, 0.18F),
      {ImGuiCol_ButtonHovered, ImGuiCol_FrameBgHovered, ImGuiCol_HeaderHovered});
  set(translucent(accent, 0.3F), {ImGuiCol_ButtonActive, ImGuiCol_FrameBgActive, ImGuiCol_Header,
                                  ImGuiCol_HeaderActive, ImGuiCol_TextSelectedBg});
  set(accent, {ImGuiCol_CheckMark, ImGuiCol_PlotHistogram, ImGuiCol_SeparatorHovered,
               ImGuiCol_SeparatorActive, ImGuiCol_NavCursor});
  set(translucent(panel, 0.5F), {ImGuiCol_TableRowBgAlt});
  set(paint(0, 110), {ImGuiCol_ModalWindowDimBg});
  set(0, {ImGuiCol_ScrollbarBg});

  ImPlotStyle& plots = ImPlot::GetStyle();
  for (const ImPlotCol use : {ImPlotCol_FrameBg, ImPlotCol_PlotBg, ImPlotCol_PlotBorder})
    plots.Colors[use] = {};
  plots.Colors[ImPlotCol_AxisText] = ImGui::ColorConvertU32ToFloat4(faint);
  plots.Colors[ImPlotCol_AxisGrid] = ImGui::ColorConvertU32ToFloat4(rule);
}

}  // namespace

ImU32 blend(ImU32 from, ImU32 to, float share) {
  const ImVec4 start = ImGui::ColorConvertU32ToFloat4(from);
  const ImVec4 end = ImGui::ColorConvertU32ToFloat4(to);
  return ImGui::ColorConvertFloat4ToU32(start + (end - start) * ImVec4{share, share, share, share});
}

ImU32 translucent(ImU32 color, float alpha) {
  return (color & ~IM_COL32_A_MASK) | static_cast<ImU32>(alpha * 255) << IM_COL32_A_SHIFT;
}

const Theme& theme() { return *current; }

void set_theme(bool is_dark, float scale) {
  current = is_dark ? &dark : &light;
  ImGuiStyle style;
  style.WindowPadding = {12, 10};
  style.FramePadding = {10, 4};
  style.ItemSpacing = {8, 6};
  style.CellPadding = {8, 2};
  style.ScrollbarSize = 11;
  style.FrameRounding = style.ChildRounding = style.PopupRounding = 5;
  style.ScaleAllSizes(scale);
  // A pane with no room is 4 pixels high. With more padding, ImGui would divide by a length of 0.
  style.ScrollbarPadding = 1;
  style.FontSizeBase = current_text_size = std::round(text_size * scale);
  set_colors(style);
  ImGui::GetStyle() = style;
  ImPlot::GetStyle().PlotPadding = {2 * scale, 6 * scale};
}

float em(float count) { return std::round(count * current_text_size); }

}  // namespace stepscope::viewer
