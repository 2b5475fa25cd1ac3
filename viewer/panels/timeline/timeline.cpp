#include <fmt/format.h>
#include <imgui.h>
#include <imgui_stdlib.h>

#include <algorithm>
#include <set>

#include "analyzer/units.h"
#include "outline/printable.h"
#include "viewer/panels/timeline/canvas.h"
#include "viewer/panels/timeline/inspector.h"

namespace stepscope::viewer {
namespace {

using analyzer::format_count;

std::optional<Direction> step_buttons(const char* id) {
  std::optional<Direction> direction;
  ImGui::PushID(id);
  if (ImGui::Button("←")) direction = Direction::previous;
  ImGui::SameLine(0, em(0.15F));
  if (ImGui::Button("→")) direction = Direction::next;
  ImGui::PopID();
  return direction;
}

std::string place_among(std::size_t place, std::size_t count) {
  return fmt::format("{} of {}", format_count(static_cast<std::int64_t>(place + 1)),
                     format_count(static_cast<std::int64_t>(count)));
}

std::vector<LegendEntry> stacks_legend(const Document& document) {
  std::set<trace::ThreadState> states;
  for (const RankView& rank : document.ranks) {
    for (const trace::StackSample& sample : rank.linked.events.stacks) states.insert(sample.state);
  }
  if (states.empty()) return {};
  std::vector<LegendEntry> entries{{"A Python thread's top row:", 0}};
  for (const trace::ThreadState state : states)
    entries.push_back({std::string{analyzer::words_for(state)}, paint(outline::color_of(state))});
  entries.push_back({"Its sampled stack, below:", 0});
  for (const auto family : {outline::Family::users_code, outline::Family::library_code})
    entries.push_back({std::string{trace::name_of(family)}, paint(outline::color_of(family))});
  return entries;
}

class TimelinePanel final : public Panel {
 public:
  explicit TimelinePanel(Focus& focus)
      : focus_{focus},
        canvas_{focus},
        inspector_{focus},
        stacks_legend_{stacks_legend(focus.document)} {
    std::array<bool, trace::count_of<outline::Family>> is_used{};
    for (std::size_t id = 1; id < focus.document.model.catalog.site_count(); ++id) {
      const outline::Family family = focus.document.look_of(static_cast<trace::SiteId>(id)).family;
      is_used.at(static_cast<std::size_t>(family)) = true;
    }
    for (std::size_t at = 0; at < is_used.size(); ++at) {
      const auto family = static_cast<outline::Family>(at);
      if (is_used.at(at))
        legend_.push_back({std::string{trace::name_of(family)}, paint(outline::color_of(family))});
    }
  }

  void draw() override {
    follow_keys();
    draw_toolbar();
    legend(stacks_legend_);
    if (focus_.evidence) draw_evidence();
    const float room = ImGui::GetContentRegionAvail().y;
    const bool has_inspector = inspector_.is_open();
    canvas_.draw(has_inspector ? room * (1 - inspector_share_) : room);
    if (!has_inspector) return;
    draw_splitter(room);
    const Pane pane{"inspector"};
    inspector_.draw();
  }

  bool is_moving() const override { return focus_.view.is_moving() || canvas_.is_steered(); }

  std::string as_text() const override {
    const Interval shown = focus_.view.destination();
    return inspector_.as_text() + fmt::format("In view: {} to {}\n", format_instant(shown.start_ns),
                                              format_instant(shown.end_ns));
  }

 private:
  void go_on(Direction direction) {
    if (focus_.search.query().empty()) {
      focus_.go_to_instance(direction);
    } else {
      focus_.go_to_match(direction);
    }
  }

  void follow_keys() {
    if (is_pressed(ImGuiKey_Escape)) focus_.release();
    if (is_pressed(ImGuiKey_Z)) focus_.zoom_to_selection();
    if (is_pressed(ImGuiKey_C)) focus_.shows_critical_path = !focus_.shows_critical_path;
    if (is_pressed(ImGuiKey_LeftArrow, true)) focus_.select_neighbour(Direction::previous);
    if (is_pressed(ImGuiKey_RightArrow, true)) focus_.select_neighbour(Direction::next);
    for (const ImGuiKeyChord key : {ImGuiKey_Enter, ImGuiKey_N}) {
      if (is_pressed(key, true)) go_on(Direction::next);
      if (is_pressed(ImGuiMod_Shift | key, true)) go_on(Direction::previous);
    }
  }

  void draw_search() {
    std::string query = focus_.search.query();
    if (is_pressed(ImGuiKey_Slash) || is_pressed(ImGuiMod_Ctrl | ImGuiKey_F))
      ImGui::SetKeyboardFocusHere();
    ImGui::SetNextItemWidth(em(15));
    const bool is_entered = ImGui::InputTextWithHint("##search", "Search   /", &query,
                                                     ImGuiInputTextFlags_EnterReturnsTrue |
                                                         ImGuiInputTextFlags_AutoSelectAll |
                                                         ImGuiInputTextFlags_EscapeClearsAll);
    if (query != focus_.search.query()) focus_.search = {focus_.document, query};
    if (is_entered)
      focus_.go_to_match(ImGui::GetIO().KeyShift ? Direction::previous : Direction::next);
    if (query.empty()) return;
    ImGui::SameLine();
    if (const auto direction = step_buttons("matches")) focus_.go_to_match(*direction);
    ImGui::SameLine();
    const Search& search = focus_.search;
    text(focus_.selected && search.matches(*focus_.selected)
             ? place_among(search.place_of(*focus_.selected), search.count())
             : format_count(static_cast<std::int64_t>(search.count())) + " found",
         search.count() == 0 ? theme().alert : theme().faint);
  }

  void draw_toolbar() {
    if (ImGui::Button("Fit")) focus_.view.fit();
    ImGui::SameLine();
    ImGui::Checkbox("Critical path", &focus_.shows_critical_path);
    ImGui::SameLine(0, em());
    draw_search();
    ImGui::SameLine(0, em());
    // It gives way to the controls where the window is narrow.
    const ImVec2 room = ImGui::GetContentRegionAvail();
    ImGui::BeginChild("legend", {std::max(room.x, 1.0F), ImGui::GetFrameHeight()}, 0,
                      ImGuiWindowFlags_NoScrollbar);
    if (!legend_.empty()) ImGui::SetCursorPosY(ImGui::GetStyle().FramePadding.y);
    legend(legend_);
    ImGui::EndChild();
  }

  void draw_evidence() {
    const Evidence& evidence = *focus_.evidence;
    const analyzer::Finding& finding = *evidence.finding;
    ImGui::PushStyleColor(ImGuiCol_ChildBg, theme().panel);
    const Pane pane{
        "evidence", {}, ImGuiChildFlags_AutoResizeY | ImGuiChildFlags_AlwaysUseWindowPadding};
    ImGui::PopStyleColor();
    const bool is_closed = ImGui::Button("Close");
    if (evidence.instances.size() > 1) {
      ImGui::SameLine();
      if (const auto direction = step_buttons("instances")) focus_.go_to_instance(*direction);
      ImGui::SameLine();
      text(place_among(evidence.current, evidence.instances.size()), theme().faint);
    }
    ImGui::SameLine(0, em());
    {
      const FontScope font{Weight::bold};
      text(outline::printable(finding.title), theme().alert);
    }
    paragraph(outline::printable(finding.summary), theme().faint);
    if (is_closed) focus_.evidence.reset();
  }

  void draw_splitter(float room) {
    ImGui::SetCursorPosY(ImGui::GetCursorPosY() - ImGui::GetStyle().ItemSpacing.y);
    ImGui::InvisibleButton("splitter",
                           {std::max(ImGui::GetContentRegionAvail().x, 1.0F), em(0.3F)});
    const bool is_in_use = ImGui::IsItemHovered() || ImGui::IsItemActive();
    const ImVec2 corner = ImGui::GetItemRectMin();
    fill({corner, {ImGui::GetItemRectMax().x, corner.y + em(0.1F)}},
         is_in_use ? theme().accent : theme().rule);
    if (is_in_use) ImGui::SetMouseCursor(ImGuiMouseCursor_ResizeNS);
    if (ImGui::IsItemActive())
      inspector_share_ =
          std::clamp(inspector_share_ - ImGui::GetIO().MouseDelta.y / room, 0.1F, 0.8F);
  }

  Focus& focus_;
  TimelineCanvas canvas_;
  Inspector inspector_;
  std::vector<LegendEntry> stacks_legend_;
  std::vector<LegendEntry> legend_;
  float inspector_share_ = 0.3F;
};

}  // namespace

std::unique_ptr<Panel> make_timeline_panel(Focus& focus) {
  return std::make_unique<TimelinePanel>(focus);
}

}  // namespace stepscope::viewer
