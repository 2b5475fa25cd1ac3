#include "viewer/panels/drawing/widgets.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analyzer/units.h"
#include "outline/outline.h"

namespace stepscope::viewer {
namespace {

void plain_text(std::string_view words, ImU32 color) {
  ImGui::PushStyleColor(ImGuiCol_Text, color);
  ImGui::TextUnformatted(words.empty() ? "" : words.data(), words.empty() ? nullptr : words.end());
  ImGui::PopStyleColor();
}

std::string_view start_that_fits(std::string_view words, float width) {
  const char* end = nullptr;
  ImGui::GetFont()->CalcTextSizeA(ImGui::GetFontSize(), width, 0, words.begin(), words.end(), &end);
  return {words.begin(), end};
}

bool takes_keys() {
  return !ImGui::GetIO().WantTextInput && !ImGui::IsPopupOpen("", ImGuiPopupFlags_AnyPopup);
}

}  // namespace

void text(std::string_view words, ImU32 color) {
  plain_text(words, color);
  copy_on_right_click(words);
}

void paragraph(std::string_view words, ImU32 color) {
  if (words.empty()) return;
  ImGui::PushTextWrapPos();
  text(words, color);
  ImGui::PopTextWrapPos();
}

void heading(std::string_view words) {
  const FontScope font{Weight::bold, 1.1F};
  paragraph(words);
}

void tooltip(std::string_view title, std::string_view more) {
  if (!ImGui::BeginTooltip()) return;
  ImGui::PushTextWrapPos(em(34));
  const auto add = [](std::string_view words, Weight weight, ImU32 color) {
    const FontScope font{weight};
    if (!words.empty()) plain_text(words, color);
  };
  add(title, Weight::bold, theme().ink);
  add(more, Weight::regular, theme().faint);
  ImGui::PopTextWrapPos();
  ImGui::EndTooltip();
}

void notice(std::string_view title, std::string_view advice) {
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const float width = std::min(em(28), room.x);
  ImGui::SetCursorPos(ImGui::GetCursorPos() +
                      ImVec2{(room.x - width) / 2, std::max((room.y - em(6)) * 0.4F, 0.0F)});
  const Pane pane{"notice", {width, 0}};
  heading(title);
  paragraph(advice, theme().faint);
}

void copy_on_right_click(std::string_view words) {
  if (!ImGui::IsItemHovered()) return;
  if (ImGui::IsMouseClicked(ImGuiMouseButton_Right))
    ImGui::SetClipboardText(std::string{words}.c_str());
  if (ImGui::IsMouseDown(ImGuiMouseButton_Right)) tooltip("Copied");
}

bool list_item(int id, std::string_view words, bool is_chosen, std::string_view note) {
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  const Rect area{corner, corner + ImVec2{ImGui::GetContentRegionAvail().x, em()}};
  ImGui::PushID(id);
  const bool is_clicked = ImGui::Selectable(
      "", is_chosen,
      ImGuiSelectableFlags_AllowDoubleClick | ImGuiSelectableFlags_NoAutoClosePopups);
  ImGui::PopID();
  if (!ImGui::IsItemVisible()) return is_clicked;
  copy_on_right_click(words);
  const float right = area.max.x - (note.empty() ? 0 : width_of(note) + em(0.5F));
  draw_label({area.min, {right, area.max.y}}, words, theme().ink);
  draw_label_at_right(area, note, theme().faint);
  return is_clicked;
}

bool choice(std::span<const std::string> labels, std::size_t& chosen) {
  const std::size_t before = chosen;
  for (std::size_t at = 0; at < labels.size(); ++at) {
    if (at > 0) ImGui::SameLine(0, em(0.15F));
    const float padding = ImGui::GetStyle().FramePadding.x;
    ImGui::PushID(labels[at].c_str());
    ImGui::PushStyleColor(ImGuiCol_Button, at == before ? translucent(theme().accent, 0.3F) : 0);
    if (ImGui::Button("", {width_of(labels[at]) + 2 * padding, 0})) chosen = at;
    ImGui::PopStyleColor();
    ImGui::PopID();
    draw_label({ImGui::GetItemRectMin() + ImVec2{padding, 0}, ImGui::GetItemRectMax()}, labels[at],
               at == before ? theme().ink : theme().faint);
  }
  return chosen != before;
}

void same_line_if_room(float width) {
  const float right = ImGui::GetCursorScreenPos().x + ImGui::GetContentRegionAvail().x;
  if (ImGui::GetItemRectMax().x + ImGui::GetStyle().ItemSpacing.x + width <= right)
    ImGui::SameLine();
}

void legend(std::span<const LegendEntry> entries) {
  const FontScope font{Weight::regular, 0.9F};
  for (const LegendEntry& entry : entries) {
    const float width = em(1.2F) + width_of(entry.name);
    if (&entry != entries.data()) same_line_if_room(width);
    ImGui::Dummy({width, em()});
    const ImVec2 corner = ImGui::GetItemRectMin();
    const ImVec2 swatch = corner + ImVec2{0, em(0.22F)};
    fill({swatch, swatch + ImVec2{em(0.6F), em(0.6F)}}, entry.color);
    draw_label({corner + ImVec2{em(0.85F), 0}, ImGui::GetItemRectMax()}, entry.name, theme().faint);
  }
}

void parts_bar(const analyzer::ByPart<std::int64_t>& parts_ns, float height) {
  const std::int64_t whole_ns = std::reduce(parts_ns.begin(), parts_ns.end());
  if (whole_ns == 0) return;
  auto parts = analyzer::all_parts;
  std::ranges::stable_sort(parts, std::ranges::greater{},
                           [&](auto part) { return parts_ns[part]; });

  const float width = ImGui::GetContentRegionAvail().x;
  ImVec2 corner = ImGui::GetCursorScreenPos();
  ImGui::Dummy({width, height});
  std::vector<LegendEntry> entries;
  for (const analyzer::Part part : parts) {
    const double share = analyzer::share_of(parts_ns[part], whole_ns);
    const Rect piece{corner, corner + ImVec2{static_cast<float>(share) * width, height}};
    const LegendEntry entry{
        fmt::format("{} {}", outline::words_for(part), analyzer::format_share(share)),
        paint(outline::color_of(part))};
    if (piece.width() > 1) fill({piece.min, piece.max - ImVec2{1, 0}}, entry.color);
    if (ImGui::IsItemHovered() && piece.contains(ImGui::GetMousePos()))
      tooltip(entry.name, analyzer::format_duration(parts_ns[part]));
    if (share >= 0.01) entries.push_back(entry);
    corner.x = piece.max.x;
  }
  legend(entries);
}

float width_of(std::string_view words) {
  return words.empty() ? 0 : ImGui::CalcTextSize(words.begin(), words.end()).x;
}

void draw_label(const Rect& area, std::string_view words, ImU32 color) {
  if (words.empty() || area.width() <= 0) return;
  const float size = ImGui::GetFontSize();
  const ImVec2 corner{std::round(area.min.x), std::round(area.min.y + (area.height() - size) / 2)};
  const auto draw = [&](std::string_view part, float left) {
    ImGui::GetWindowDrawList()->AddText({corner.x + left, corner.y}, color, part.begin(),
                                        part.end());
  };
  std::string_view start = start_that_fits(words, area.width() + 1);
  // Where there is room for few letters, they tell more than a mark that others are missing.
  const std::string_view mark = start.size() < words.size() && area.width() > 4 * size ? "…" : "";
  if (!mark.empty()) start = start_that_fits(words, area.width() - width_of(mark));
  draw(start, 0);
  if (!mark.empty()) draw(mark, width_of(start));
}

void draw_label_at_right(const Rect& area, std::string_view words, ImU32 color) {
  const float left = std::max(area.min.x, area.max.x - width_of(words));
  draw_label({{left, area.min.y}, area.max + ImVec2{1, 0}}, words, color);
}

void fill(const Rect& area, ImU32 color) {
  ImGui::GetWindowDrawList()->AddRectFilled(area.min, area.max, color);
}

bool is_dragged(ImGuiMouseButton button) {
  if (!ImGui::IsMouseDown(button) && !ImGui::IsMouseReleased(button)) return false;
  // A quick drag may move and end within one frame, which ImGui's own distance misses.
  const ImGuiIO& io = ImGui::GetIO();
  const ImVec2 moved = io.MousePos - io.MouseClickedPos[button];
  const float distance =
      std::max(std::hypot(moved.x, moved.y), std::sqrt(io.MouseDragMaxDistanceSqr[button]));
  return ImGui::IsMousePosValid() && distance > em(0.25F);
}

bool is_click_without_drag() {
  return ImGui::IsMouseReleased(ImGuiMouseButton_Left) && !is_dragged(ImGuiMouseButton_Left);
}

bool is_pressed(ImGuiKeyChord keys, bool repeats) {
  return takes_keys() && ImGui::GetIO().KeyMods == (keys & ImGuiMod_Mask_) &&
         ImGui::IsKeyPressed(static_cast<ImGuiKey>(keys & ~ImGuiMod_Mask_), repeats);
}

bool is_held(ImGuiKey key) {
  return takes_keys() && !ImGui::GetIO().KeyCtrl && !ImGui::GetIO().KeyAlt && ImGui::IsKeyDown(key);
}

}  // namespace stepscope::viewer
