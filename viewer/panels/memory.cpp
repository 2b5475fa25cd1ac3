#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyzer/units.h"
#include "viewer/model/live_memory.h"
#include "viewer/panels/drawing/data_table.h"
#include "viewer/panels/drawing/plots.h"
#include "viewer/panels/panel.h"

namespace stepscope::viewer {
namespace {

using analyzer::format_bytes;

constexpr float share_of_plots = 0.55F;

class MemoryPanel final : public Panel {
 public:
  explicit MemoryPanel(Focus& focus) : focus_{focus} {}

  void draw() override {
    const std::vector<Track>& tracks = focus_.rank_view().tracks->all;
    const auto count = static_cast<float>(focus_.rank_view().tracks->memory.size());
    if (count == 0) {
      notice("This trace has no memory events",
             focus_.rank_view().linked.events.facts.requested.memory
                 ? "They were asked for, but the allocator reported none."
                 : "stepscope record always has them. In torch.profiler, set profile_memory=True.");
      return;
    }
    const ImVec2 corner = ImGui::GetCursorScreenPos();
    const ImVec2 room = ImGui::GetContentRegionAvail();
    const Rect ruler{{corner.x + em(4.5F), corner.y},
                     {corner.x + room.x - em(0.7F), corner.y + em(1.3F)}};
    is_steered_ = steer_with_keys(focus_.view, {focus_.view, ruler.min.x, ruler.max.x});
    focus_.view.advance(frame_seconds());
    const TimeAxis axis{focus_.view, ruler.min.x, ruler.max.x};
    draw_ruler(axis, ruler, ruler.max.y);
    ImGui::Dummy({0, ruler.height()});
    const float height = std::round(room.y * share_of_plots);
    ImGui::BeginChild("plots", {0, height}, 0, ImGuiWindowFlags_NoScrollWithMouse);
    for (const Track& track : tracks) {
      if (track.kind == Track::Kind::memory)
        draw_plot(track, axis, std::max(std::floor(height / count) - em(2.2F), em(4)));
    }
    ImGui::EndChild();
    draw_live(*focus_.instants[focus_.rank]);
  }

  bool is_moving() const override {
    return focus_.instants[focus_.rank] && (focus_.view.is_moving() || is_steered_);
  }

  std::string as_text() const override {
    const Live* live = live_.last();
    return live == nullptr ? "" : live->title + '\n' + live->tables.at(grouping_).view().as_text();
  }

 private:
  struct Live {
    std::string title;
    std::string note;
    std::vector<analyzer::SpanIndex> made_in;
    std::array<DataTable, 3> tables;
  };

  void draw_plot(const Track& track, const TimeAxis& job_axis, float height) {
    const RankView& rank = focus_.rank_view();
    const MemoryCurve& curve = rank.tracks->memory[track.plot];
    const TimeAxis axis = job_axis.on_clock_of(rank);
    const float top = std::round(ImGui::GetCursorScreenPos().y + em(1.3F));
    const Rect area{{axis.left(), top}, {axis.right(), top + height}};
    const MemoryPlot plot{focus_.document, rank, curve, axis, area};
    heading(track.name);
    ImGui::SameLine(0, em());
    std::vector<LegendEntry> entries = plot.legend_entries();
    if (!rank.linked.undetailed.parts().empty())
      entries.push_back({"no detail: rises and falls are missing", shade_color()});
    legend(entries);

    ImGui::SetCursorScreenPos(area.min);
    ImGui::PushID(static_cast<int>(track.plot));
    const bool is_released = ImGui::InvisibleButton("plot", area.max - area.min);
    ImGui::PopID();
    zoom_with_wheel(focus_.view, axis);
    if ((ImGui::IsItemActive() || ImGui::IsItemDeactivated()) && is_dragged(ImGuiMouseButton_Left))
      focus_.view.pan(-ImGui::GetIO().MouseDelta.x / area.width());
    const auto level =
        ImGui::IsItemHovered() ? plot.level_at(ImGui::GetMousePos().x) : std::nullopt;
    Focus::Instant& instant = *focus_.instants[focus_.rank];
    if (level && is_released && is_click_without_drag()) instant = {track.plot, *level};
    ImGui::Dummy({0, em(0.2F)});

    const FontScope font{Weight::regular, 0.85F};
    plot.draw_scale();
    const ClipScope clip{area};
    shade_undetailed(rank, axis, area.min.y, area.max.y);
    plot.draw();
    if (level) plot.show_tooltip(*level);
    if (instant.curve != track.plot) return;
    const float x = std::floor(axis.x_of(curve.total().time_ns(instant.level)));
    fill({{x, area.min.y + em()}, {x + 1, area.max.y}}, theme().ink);
  }

  Live describe(const Focus::Instant& instant) const {
    const RankView& rank = focus_.rank_view();
    const MemoryCurve& curve = rank.tracks->memory[instant.curve];
    LiveMemory live = live_memory(rank, curve, instant.level);
    const std::int64_t time_ns = live.level.time_ns;
    std::string when = analyzer::format_duration(rank.on_job_clock({time_ns, time_ns}).start_ns);
    if (const auto step = rank.step_at(time_ns))
      when += fmt::format(", in step {}", rank.linked.steps[*step].number);
    const bool is_peak = instant.level == curve.total().extremes().highest;
    std::string note =
        "Click the plot for another instant, or a block for the operator that made it.";
    if (live.unseen_bytes > 0)
      note = format_bytes(live.unseen_bytes) + " of it is older than the trace. " + note;
    return {fmt::format("{} live at {}{}", format_bytes(live.level.total_bytes),
                        is_peak ? "the peak: " : "", when),
            std::move(note),
            std::move(live.made_in),
            {DataTable{std::move(live.blocks)}, DataTable{std::move(live.by_module)},
             DataTable{std::move(live.by_line)}}};
  }

  void draw_live(Focus::Instant& instant) {
    Live& live = live_.get({focus_.rank, instant}, [&] { return describe(instant); });
    heading(live.title);
    ImGui::SameLine(0, em());
    paragraph(live.note, theme().faint);
    choice(std::array<std::string, 3>{"Blocks", "By module", "By source line"}, grouping_);
    ImGui::SameLine(0, em());
    if (ImGui::Button("Go to the peak")) {
      instant.level = focus_.rank_view().tracks->memory[instant.curve].total().extremes().highest;
      focus_.view.fit();
    }
    ImGui::SameLine();
    DataTable& table = live.tables.at(grouping_);
    table.draw_tools(filter_);
    const auto row = table.draw();
    if (row && grouping_ == 0 && live.made_in[*row] != analyzer::no_span)
      focus_.go_to(EventRef{focus_.rank, EventType::span, live.made_in[*row]});
  }

  Focus& focus_;
  Cached<std::pair<std::size_t, Focus::Instant>, Live> live_;
  std::size_t grouping_ = 0;
  std::string filter_;
  bool is_steered_ = false;
};

}  // namespace

std::unique_ptr<Panel> make_memory_panel(Focus& focus) {
  return std::make_unique<MemoryPanel>(focus);
}

}  // namespace stepscope::viewer
