// Small pieces that all panels use. None takes its text as a format or as an ImGui label, so text
// from a trace stays text. A right click copies it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "viewer/panels/drawing/gui.h"
#include "viewer/panels/drawing/theme.h"

namespace stepscope::viewer {

struct Rect {
  ImVec2 min;
  ImVec2 max;

  float width() const { return max.x - min.x; }
  float height() const { return max.y - min.y; }
  bool contains(ImVec2 point) const {
    return point.x >= min.x && point.x < max.x && point.y >= min.y && point.y < max.y;
  }
};

// Limits drawing to the area while it lives.
class ClipScope {
 public:
  explicit ClipScope(const Rect& area) : canvas_{ImGui::GetWindowDrawList()} {
    canvas_->PushClipRect(area.min, area.max, true);
  }
  ~ClipScope() { canvas_->PopClipRect(); }
  ClipScope(const ClipScope&) = delete;
  ClipScope& operator=(const ClipScope&) = delete;

 private:
  ImDrawList* canvas_;
};

// A region that scrolls by itself. Sizes are as ImGui::BeginChild takes them.
class Pane {
 public:
  explicit Pane(const char* id, ImVec2 size = {}, ImGuiChildFlags flags = 0) {
    ImGui::BeginChild(id, size, flags);
  }
  ~Pane() { ImGui::EndChild(); }
  Pane(const Pane&) = delete;
  Pane& operator=(const Pane&) = delete;
};

void text(std::string_view words, ImU32 color = theme().ink);
void paragraph(std::string_view words, ImU32 color = theme().ink);
void heading(std::string_view words);
void tooltip(std::string_view title, std::string_view more = {});
// In the middle of the room that is left, where a tab has nothing to show.
void notice(std::string_view title, std::string_view advice);
// Makes a right click on the last item copy that.
void copy_on_right_click(std::string_view words);

// A row of a list. Returns whether it was clicked.
bool list_item(int id, std::string_view words, bool is_chosen, std::string_view note = {});
// Buttons side by side, of which one is on. Returns whether that changed.
bool choice(std::span<const std::string> labels, std::size_t& chosen);
// Goes on in the same line if that much more fits.
void same_line_if_room(float width);

struct LegendEntry {
  std::string name;
  ImU32 color;
};
void legend(std::span<const LegendEntry> entries);
// How some time divides, as one bar with its legend.
void parts_bar(const analyzer::ByPart<std::int64_t>& parts_ns, float height);

float width_of(std::string_view words);
// One line, centred in the area's height and shortened to its width.
void draw_label(const Rect& area, std::string_view words, ImU32 color);
void draw_label_at_right(const Rect& area, std::string_view words, ImU32 color);
void fill(const Rect& area, ImU32 color);

// Whether that button is down or has just come up, and has been away from where it went down.
bool is_dragged(ImGuiMouseButton button);
// Whether the left button has just come up where it went down.
bool is_click_without_drag();
// These are false while the user types, and while a dialogue is open.
bool is_pressed(ImGuiKeyChord keys, bool repeats = false);
bool is_held(ImGuiKey key);

}  // namespace stepscope::viewer
