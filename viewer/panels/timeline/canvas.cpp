#include "viewer/panels/timeline/canvas.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/units.h"
#include "viewer/panels/drawing/plots.h"
#include "viewer/panels/timeline/overlays.h"

namespace stepscope::viewer {
namespace {

void draw_chevron(const Rect& area, bool is_collapsed) {
  const ImVec2 middle = (area.min + area.max) / 2;
  const float size = em(1) / 5;
  const ImVec2 ahead = is_collapsed ? ImVec2{size, 0} : ImVec2{0, size};
  const ImVec2 aside{ahead.y, ahead.x};
  ImGui::GetWindowDrawList()->AddTriangleFilled(middle + ahead * 0.8F,
                                                middle - ahead * 0.6F + aside,
                                                middle - ahead * 0.6F - aside, theme().faint);
}

void draw_pin(const Rect& area, ImU32 color) {
  const ImVec2 middle = (area.min + area.max) / 2;
  const float size = em(1) / 5.5F;
  ImDrawList& canvas = *ImGui::GetWindowDrawList();
  canvas.AddCircleFilled(middle + ImVec2{size, -size} * 0.6F, size, color);
  canvas.AddLine(middle, middle + ImVec2{-size, size} * 1.5F, color, size / 2.5F);
}

}  // namespace

void TimelineCanvas::draw_name(const TrackRef& track, const Rect& area, const Pointer& pointer) {
  TrackLayout& layout = focus_.layout;
  const RankView& rank = focus_.document.ranks[track.rank];
  const std::string of_rank = fmt::format("Rank {}", rank.linked.events.rank);
  std::string name = layout.is_heading(track) ? of_rank : rank.tracks->all[track.track].name;
  if (layout.is_pinned(track) && focus_.document.ranks.size() > 1 && !layout.is_heading(track))
    name = fmt::format("{}: {}", of_rank, name);

  const Rect line{area.min, {area.max.x, area.min.y + lane_height()}};
  const Rect pin{{line.max.x - em(1.2F), line.min.y}, line.max};
  const Rect label{line.min + ImVec2{em(), 0}, {pin.min.x, line.max.y}};
  const bool is_hovered = pointer.is_in(area);
  const FontScope font{layout.is_heading(track) ? Weight::bold : Weight::regular, 0.9F};
  if (layout.can_collapse(track))
    draw_chevron({line.min, {label.min.x, line.max.y}}, layout.is_collapsed(track));
  draw_label(label, name, is_hovered ? theme().accent : theme().ink);
  if (is_hovered || layout.is_pinned(track))
    draw_pin(pin, layout.is_pinned(track) ? theme().accent : theme().faint);

  if (!is_hovered) return;
  if (pointer.is_in(pin)) {
    tooltip(layout.is_pinned(track) ? "Unpin" : "Pin to the top");
    if (pointer.has_clicked) layout.toggle_pinned(track);
  } else {
    if (width_of(name) > label.width()) tooltip(name);
    if (pointer.has_clicked) layout.toggle_collapsed(track);
  }
}

void TimelineCanvas::draw_plot(const TimelineFrame& frame, const TrackRef& track, const Rect& area,
                               const Pointer& pointer) {
  const Document& document = focus_.document;
  const RankView& rank = document.ranks[track.rank];
  const Track& shown = rank.tracks->all[track.track];
  const TimeAxis axis = frame.axis.on_clock_of(rank);
  if (shown.kind == Track::Kind::counter) {
    draw_counter(rank.tracks->counters[shown.plot], shown.name, axis, area,
                 rank.on_own_clock(document.extent).end_ns, pointer.is_in(area));
    return;
  }
  if (shown.kind == Track::Kind::machine) {
    draw_machine_plot(rank.tracks->machine[shown.plot], axis, area, pointer.is_in(area));
    return;
  }
  const MemoryPlot plot{document, rank, rank.tracks->memory[shown.plot], axis, area};
  plot.draw();
  const auto level = pointer.is_in(area) ? plot.level_at(pointer.at.x) : std::nullopt;
  if (!level) return;
  plot.show_tooltip(*level);
  if (!pointer.has_double_clicked) return;
  focus_.rank = track.rank;
  focus_.instants[track.rank] = {shown.plot, *level};
  focus_.tab = Tab::memory;
}

void TimelineCanvas::draw_rows(const TimelineFrame& frame, bool is_pinned, const Pointer& pointer,
                               LanePainter& painter) {
  const Rect& region = is_pinned ? frame.pinned : frame.scrolling;
  const ClipScope clip{region};
  Pointer inside = pointer;
  inside.is_over = pointer.is_in(region);
  // A copy, since a click on a name rearranges them.
  const TrackLayout::Rows rows = is_pinned ? focus_.layout.pinned() : focus_.layout.scrolling();
  const float gap = std::round(TrackLayout::gap * lane_height());
  for (const TrackLayout::Row& row : rows) {
    const Rect area = frame.area_of(row, is_pinned);
    if (area.max.y < region.min.y || area.min.y - gap > region.max.y) continue;
    const Rect whole{{region.min.x, area.min.y - gap}, area.max};
    if (inside.is_in(whole)) hovered_track_ = row.track;
    if (focus_.layout.is_heading(row.track)) fill(whole, theme().panel);
    const float rule_y = whole.min.y + std::floor(gap / 2) - 1;
    fill({{whole.min.x, rule_y}, {whole.max.x, rule_y + 1}}, translucent(theme().rule, 0.6F));
    draw_name(row.track, {{region.min.x, area.min.y}, {area.min.x, area.max.y}}, inside);

    const Rect events{{area.min.x, whole.min.y}, area.max};
    {
      const ClipScope only_events{events};
      painter.draw_step_boundaries(row.track.rank, whole.min.y, area.max.y);
      painter.draw_track(row.track, area);
    }
    if (focus_.document.ranks[row.track.rank].tracks->all[row.track.track].is_plot())
      draw_plot(frame, row.track, area, inside);
  }
}

void TimelineCanvas::draw_scrollbar(const TimelineFrame& frame) const {
  const float room = frame.scrolling.height();
  const float content = (focus_.layout.scrolling().height() + TrackLayout::gap) * lane_height();
  if (content <= room + 1) return;
  const float length = std::max(room * room / content, em());
  const float top = frame.scrolling.min.y +
                    (room - length) * focus_.layout.scroll() * lane_height() / (content - room);
  ImGui::GetWindowDrawList()->AddRectFilled({frame.axis.right() + em(0.2F), top},
                                            {frame.whole.max.x, top + length},
                                            ImGui::GetColorU32(ImGuiCol_ScrollbarGrab), em(0.2F));
}

void TimelineCanvas::answer(const TimelineFrame& frame, const LanePainter::Hit& hit,
                            const Pointer& pointer) {
  const std::string duration = analyzer::format_duration(hit.time.duration_ns());
  if (hit.count > 1) {
    tooltip(analyzer::format_count(hit.count, "short event"), duration + ". Click to zoom in.");
    const double anchor = (pointer.at.x - frame.axis.left()) / frame.ruler.width();
    if (pointer.has_clicked) focus_.view.zoom(anchor, std::clamp<double>(hit.count, 8, 100));
    return;
  }
  draw_outline(frame, hit.event, theme().faint, 1);
  const RankView& rank = focus_.document.ranks[hit.event.rank];
  std::string more = duration;
  if (hit.event.type == EventType::stack) {
    const analyzer::StackBar& bar = rank.tracks->stack_bars[hit.event.index];
    more = fmt::format("{} {}\n{}", duration,
                       bar.is_folded ? "in all, at some times around here" : "by the samples",
                       label_from(rank.linked.stacks.place_of(bar.frame)));
  }
  tooltip(focus_.document.label_of(hit.event), more);
  if (pointer.has_clicked) focus_.select(hit.event);
  if (pointer.has_double_clicked) focus_.zoom_to_selection();
}

void TimelineCanvas::draw(float height) {
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  const Rect whole{corner, corner + ImVec2{std::max(ImGui::GetContentRegionAvail().x, em(14)),
                                           std::max(std::round(height), em(4))}};
  const Pointer pointer = follow_pointer({focus_, whole});
  focus_.view.advance(frame_seconds());
  const TimelineFrame frame{focus_, whole};
  const Rect tracks{{frame.axis.left(), frame.pinned.min.y}, frame.scrolling.max};

  const FontScope font{Weight::regular, 0.85F};
  draw_ruler(frame.axis, frame.ruler, whole.max.y);
  draw_search_marks(frame);
  draw_undetailed(frame);
  if (!ImGui::IsAnyMouseDown()) hovered_track_.reset();
  LanePainter painter{focus_, frame.axis,
                      pointer.is_in(tracks) ? std::optional{pointer.at} : std::nullopt};
  draw_rows(frame, true, pointer, painter);
  draw_rows(frame, false, pointer, painter);
  draw_scrollbar(frame);

  if (painter.hit()) {
    answer(frame, *painter.hit(), pointer);
  } else if (pointer.has_clicked && pointer.is_in(tracks)) {
    focus_.selected.reset();
    focus_.range.reset();
  }
  draw_selection(frame, arrows_.get(focus_.selected, [this] {
    return focus_.selected ? arrows_of(focus_.document, *focus_.selected) : std::vector<Arrow>{};
  }));
  if (const auto range = dragged_range_ ? dragged_range_ : focus_.range) draw_range(frame, *range);
}

}  // namespace stepscope::viewer
