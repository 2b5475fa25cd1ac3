#include "viewer/panels/drawing/time_axis.h"

#include <algorithm>
#include <cmath>

namespace stepscope::viewer {
namespace {

constexpr double zoom_per_notch = 1.35;
constexpr double zoom_per_second = 40;
constexpr double widths_per_second = 1.2;
constexpr double widths_per_notch = 0.1;

double anchor_of(const TimeAxis& axis) {
  const float share = (ImGui::GetMousePos().x - axis.left()) / (axis.right() - axis.left());
  return share >= 0 && share <= 1 ? share : 0.5;
}

double balance(ImGuiKey more, ImGuiKey less) {
  return (is_held(more) ? 1 : 0) - (is_held(less) ? 1 : 0);
}

}  // namespace

TimeAxis::TimeAxis(const TimeView& view, float left, float right)
    : start_ns_{view.start_ns()}, left_{left}, right_{std::max(right, left + 1)} {
  ns_per_pixel_ = view.width_ns() / (right_ - left_);
}

TimeAxis TimeAxis::on_clock_of(const RankView& rank) const {
  TimeAxis own = *this;
  own.start_ns_ += static_cast<double>(rank.skew_ns);
  return own;
}

float TimeAxis::x_of(std::int64_t time_ns) const {
  constexpr double beyond = 4000;
  const double x = left_ + (static_cast<double>(time_ns) - start_ns_) / ns_per_pixel_;
  return static_cast<float>(std::clamp(x, left_ - beyond, right_ + beyond));
}

std::int64_t TimeAxis::time_at(float x) const {
  const double offset = std::clamp(x, left_, right_) - left_;
  return static_cast<std::int64_t>(std::floor(start_ns_ + offset * ns_per_pixel_));
}

std::int64_t TimeAxis::ns_in(float pixels) const {
  return std::max<std::int64_t>(std::llround(pixels * ns_per_pixel_), 1);
}

void draw_ruler(const TimeAxis& axis, const Rect& area, float bottom) {
  const FontScope font{Weight::regular, 0.85F};
  const Ticks ticks = ticks_in(axis.shown(), area.width() / em(5.5F));
  const std::string prefix = ticks.origin_ns == 0 ? "" : "+";
  if (ticks.origin_ns != 0) {
    draw_label_at_right({{0, area.min.y}, {area.min.x - em(0.5F), area.max.y}},
                        format_instant(ticks.origin_ns), theme().ink);
  }
  const ClipScope clip{{area.min, {area.max.x, bottom}}};
  for (const std::int64_t time_ns : ticks.times_ns) {
    const float x = std::round(axis.x_of(time_ns));
    fill({{x, area.min.y + em(0.3F)}, {x + 1, area.max.y}}, theme().rule);
    fill({{x, area.max.y}, {x + 1, bottom}}, translucent(theme().rule, 0.4F));
    const std::string label = prefix + format_instant(time_ns - ticks.origin_ns);
    const Rect room{{x + em(0.25F), area.min.y}, area.max};
    if (x >= area.min.x && width_of(label) <= room.width()) draw_label(room, label, theme().faint);
  }
  fill({{area.min.x, area.max.y - 1}, area.max}, theme().rule);
}

ImU32 shade_color() { return translucent(theme().faint, 0.16F); }

std::vector<Shade> shade_undetailed(const RankView& rank, const TimeAxis& axis, float top,
                                    float bottom) {
  std::vector<Shade> shades;
  const Interval shown = axis.shown();
  for (const Interval& time : rank.linked.undetailed.parts_in(shown)) {
    const float painted_until = shades.empty() ? axis.left() : shades.back().area.max.x;
    const Rect area{{std::max(std::round(axis.x_of(time.start_ns)), painted_until), top},
                    {std::min(std::round(axis.x_of(time.end_ns)), axis.right()), bottom}};
    if (area.width() < 1) continue;
    fill(area, shade_color());
    shades.push_back({area, std::max(time.start_ns, shown.start_ns)});
  }
  return shades;
}

void zoom_with_wheel(TimeView& view, const TimeAxis& axis) {
  const ImGuiIO& io = ImGui::GetIO();
  if (!ImGui::IsItemHovered() || io.KeyShift) return;
  if (io.MouseWheel != 0) view.zoom(anchor_of(axis), std::pow(zoom_per_notch, io.MouseWheel));
  view.pan(-widths_per_notch * io.MouseWheelH);
}

bool steer_with_keys(TimeView& view, const TimeAxis& axis) {
  if (is_pressed(ImGuiKey_F)) view.fit();
  const double zoom = balance(ImGuiKey_W, ImGuiKey_S);
  const double pan = balance(ImGuiKey_D, ImGuiKey_A);
  if (zoom != 0) view.zoom(anchor_of(axis), std::pow(zoom_per_second, zoom * frame_seconds()));
  view.pan(pan * widths_per_second * frame_seconds());
  return zoom != 0 || pan != 0;
}

double frame_seconds() {
  // The first frame after a rest comes long after the one before.
  constexpr float longest = 0.06F;
  return std::min(ImGui::GetIO().DeltaTime, longest);
}

}  // namespace stepscope::viewer
