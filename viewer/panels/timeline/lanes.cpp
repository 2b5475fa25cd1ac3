#include "viewer/panels/timeline/lanes.h"

#include <algorithm>
#include <cmath>

#include "analyzer/units.h"
#include "viewer/model/short_name.h"

namespace stepscope::viewer {
namespace {

using trace::CompileAction;

constexpr float dimming = 0.72F;

ImU32 color_of_compile(CompileAction action) {
  switch (action) {
    case CompileAction::compile: return paint(0x8ec7ec);
    case CompileAction::recompile: return paint(0xf0a35e);
    case CompileAction::limit_hit: return paint(0xf07b6e);
    case CompileAction::eager_fallback: return paint(0xd3d8df);
    default: return paint(0xe4a3c7);
  }
}

ImU32 color_of_stack(const analyzer::StackBar& bar, const analyzer::Stacks& stacks) {
  using outline::Family;
  Family family =
      stacks.frames[bar.frame].users == bar.frame ? Family::users_code : Family::library_code;
  if (bar.is_collecting) family = Family::garbage_collection;
  const ImU32 color = paint(bar.is_state() && !bar.is_collecting ? outline::color_of(bar.state)
                                                                 : outline::color_of(family));
  return bar.is_folded ? blend(color, theme().page, 0.3F) : color;
}

// Joins neighbouring rectangles of one colour, of which a folded lane has many.
class Strip {
 public:
  explicit Strip(const Rect& lane) : piece_{lane.min, {lane.min.x, lane.max.y}} {}
  ~Strip() { flush(); }
  Strip(const Strip&) = delete;
  Strip& operator=(const Strip&) = delete;

  void add(const Rect& piece, ImU32 color) {
    if (color != color_ || piece.min.x > piece_.max.x) {
      flush();
      piece_.min.x = piece.min.x;
      color_ = color;
    }
    piece_.max.x = piece.max.x;
  }

 private:
  void flush() const { fill(piece_, color_); }

  Rect piece_;
  ImU32 color_ = 0;
};

}  // namespace

void LanePainter::fold(const RankView& rank, EventType type, const Lane& lane, const TimeAxis& axis,
                       float pixels) {
  rank.with_events(type, [&](const auto& events) {
    lane.fold(events, axis.shown(), axis.ns_in(pixels), bars_);
  });
}

ImU32 LanePainter::color_of(const EventRef& event) const {
  const Document& document = focus_.document;
  if (const auto site = document.site_of(event))
    return paint(outline::color_of(document.look_of(*site).family));
  if (event.type == EventType::stack) {
    const RankView& rank = document.ranks[event.rank];
    return color_of_stack(rank.tracks->stack_bars[event.index], rank.linked.stacks);
  }
  if (event.type == EventType::step) return blend(theme().rule, theme().accent, 0.2F);
  return color_of_compile(document.model.ranks[event.rank].compiles[event.index].action);
}

bool LanePainter::is_dimmed(const Row& row, const Bar& bar) const {
  if (row.type == EventType::step) return false;
  if (!focus_.search.query().empty())
    return !focus_.search.matches({row.rank, row.type, bar.event});
  const Interval time{bar.time.start_ns, std::max(bar.time.end_ns, bar.time.start_ns + 1)};
  return row.lit != nullptr && row.lit->parts_in(time).empty();
}

void LanePainter::draw_label_of(const EventRef& event, const Rect& area, bool is_dimmed) const {
  const Document& document = focus_.document;
  const ImU32 color = is_dimmed ? theme().faint : ink_on_bars;
  if (const auto site = document.site_of(event)) {
    const std::string_view name = document.look_of(*site).label;
    const std::string_view brief = short_name(name);
    const bool has_room = brief.size() == name.size() || width_of(name) <= area.width();
    draw_label(area, has_room ? name : brief, color);
  } else if (event.type != EventType::step) {
    draw_label(area, document.label_of(event), color);
  } else {
    const std::string name = document.label_of(event);
    const std::string whole =
        name + "   " + analyzer::format_duration(document.time_of(event).duration_ns());
    const std::string number =
        std::to_string(document.ranks[event.rank].linked.steps[event.index].number);
    for (const std::string* label : {&whole, &name, &number}) {
      if (width_of(*label) > area.width()) continue;
      draw_label(area, *label, theme().ink);
      break;
    }
  }
}

void LanePainter::draw_bars(const Row& row) {
  // A compile's mark may take no time, and must be seen all the same.
  const float narrowest = row.type == EventType::compile ? em(0.2F) : 1;
  const float widest_without_label = em(1.1F);
  const float padding = em(0.2F);
  const bool has_pointer = pointer_ && row.area.contains(*pointer_);
  float nearest = em(0.2F);
  Strip strip{row.area};
  for (const Bar& bar : bars_) {
    const EventRef event{row.rank, row.type, bar.event};
    const float left = std::round(std::max(row.axis.x_of(bar.time.start_ns), row.area.min.x - 1));
    const float right = std::round(std::min(row.axis.x_of(bar.time.end_ns), row.area.max.x + 1));
    const bool stands_alone = bar.count == 1 && right - left > fold_pixels;
    const Rect area{{left, row.area.min.y},
                    {std::max(stands_alone ? right - 1 : right, left + narrowest), row.area.max.y}};
    const bool dimmed = is_dimmed(row, bar);
    const ImU32 color = dimmed ? blend(color_of(event), theme().page, dimming) : color_of(event);
    if (area.width() <= widest_without_label) {
      strip.add(area, color);
    } else {
      fill(area, color);
      draw_label_of(event, {area.min + ImVec2{padding, 0}, area.max - ImVec2{1, 0}}, dimmed);
    }
    if (!has_pointer) continue;
    const float distance = std::max({area.min.x - pointer_->x, pointer_->x - area.max.x, 0.0F});
    if (distance > nearest) continue;
    nearest = distance;
    hit_ = {event, bar.count, focus_.document.ranks[row.rank].on_job_clock(bar.time)};
  }
}

void LanePainter::draw_track(const TrackRef& track, const Rect& area) {
  const RankView& rank = focus_.document.ranks[track.rank];
  const Track& shown = rank.tracks->all[track.track];
  const TimeAxis axis = axis_.on_clock_of(rank);
  const Highlight* highlight = focus_.highlight_of(track.rank);
  const Coverage* lit = highlight != nullptr ? &(*highlight)[track.track] : nullptr;

  const ImDrawList& canvas = *ImGui::GetWindowDrawList();
  const float bottom = std::min(area.max.y - 1, canvas.GetClipRectMax().y);
  const float hidden = std::max(canvas.GetClipRectMin().y - area.min.y, 0.0F);
  for (auto lane = static_cast<std::size_t>(hidden / lane_height()); lane < shown.lanes.size();
       ++lane) {
    const float top = area.min.y + static_cast<float>(lane) * lane_height();
    if (top >= bottom) break;
    fold(rank, shown.event_type(), shown.lanes[lane], axis, fold_pixels);
    draw_bars({track.rank, shown.event_type(), axis,
               Rect{{area.min.x, top}, {area.max.x, top + lane_height() - 1}}, lit});
  }
  if (lit == nullptr) return;
  for (const Interval& time : coarsen(*lit, axis.shown(), axis.ns_in(fold_pixels))) {
    const float left = axis.x_of(time.start_ns);
    fill({{left, area.min.y - em(0.2F)},
          {std::max(axis.x_of(time.end_ns), left + 1), area.min.y - 1}},
         theme().alert);
  }
}

void LanePainter::draw_step_boundaries(std::size_t rank, float top, float bottom) {
  const RankView& view = focus_.document.ranks[rank];
  const std::vector<Lane>& lanes = view.tracks->all.front().lanes;
  if (lanes.empty()) return;
  const TimeAxis axis = axis_.on_clock_of(view);
  // Lines that lie closer would only be a haze.
  const float least_pixels = em(1.5F);
  fold(view, EventType::step, lanes.front(), axis, least_pixels);
  for (const Bar& bar : bars_) {
    if (bar.count > 1 || bar.time.duration_ns() < axis.ns_in(least_pixels)) continue;
    for (const std::int64_t time_ns : {bar.time.start_ns, bar.time.end_ns}) {
      const float x = std::round(axis.x_of(time_ns));
      fill({{x - 1, top}, {x, bottom}}, blend(theme().rule, theme().faint, 0.3F));
    }
  }
}

}  // namespace stepscope::viewer
