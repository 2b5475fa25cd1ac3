#include "viewer/model/time_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace stepscope::viewer {
namespace {

constexpr double margin = 0.01;
constexpr double narrowest_ns = 50;
constexpr double glide_per_second = 28;

std::int64_t round_down(std::int64_t value, std::int64_t unit) {
  return value - (((value % unit) + unit) % unit);
}

}  // namespace

TimeView::TimeView(const Interval& whole) {
  const double width_ns = std::max(static_cast<double>(whole.duration_ns()), narrowest_ns);
  whole_ = {static_cast<double>(whole.start_ns) - margin * width_ns, (1 + 2 * margin) * width_ns};
  shown_ = destination_ = whole_;
}

Interval TimeView::destination() const {
  return {std::llround(destination_.start_ns),
          std::llround(destination_.start_ns + destination_.width_ns)};
}

double TimeView::allowed_width(double width_ns) const {
  // Where inputs lie years apart, a double no longer tells nanoseconds.
  return std::clamp(width_ns, std::max(narrowest_ns, whole_.width_ns * 1e-13), whole_.width_ns);
}

TimeView::Stretch TimeView::allowed(const Stretch& wanted) const {
  const double room_ns = std::max(whole_.width_ns - wanted.width_ns, 0.0);
  return {std::clamp(wanted.start_ns, whole_.start_ns, whole_.start_ns + room_ns), wanted.width_ns};
}

void TimeView::zoom(double anchor, double factor) {
  const double anchor_ns = shown_.start_ns + anchor * shown_.width_ns;
  const double width_ns = allowed_width(destination_.width_ns / factor);
  destination_ = allowed({anchor_ns - anchor * width_ns, width_ns});
}

void TimeView::show(const Interval& time) {
  const auto wanted_ns = static_cast<double>(time.duration_ns());
  const double width_ns = allowed_width(wanted_ns);
  destination_ =
      allowed({static_cast<double>(time.start_ns) + (wanted_ns - width_ns) / 2, width_ns});
}

void TimeView::pan(double widths) {
  const double by_ns = widths * shown_.width_ns;
  for (Stretch* each : {&shown_, &destination_})
    *each = allowed({each->start_ns + by_ns, each->width_ns});
}

void TimeView::advance(double seconds) {
  const double share = 1 - std::exp(-glide_per_second * seconds);
  shown_ = {std::lerp(shown_.start_ns, destination_.start_ns, share),
            std::lerp(shown_.width_ns, destination_.width_ns, share)};
  const double left_ns = std::abs(shown_.start_ns - destination_.start_ns) +
                         std::abs(shown_.width_ns - destination_.width_ns);
  if (left_ns < std::max(destination_.width_ns * 1e-3, std::abs(shown_.start_ns) * 1e-14)) arrive();
}

Ticks ticks_in(const Interval& time, double most) {
  const double least_ns = static_cast<double>(time.duration_ns()) / std::max(most, 5.0);
  std::int64_t power = 1;
  while (10 * static_cast<double>(power) <= least_ns) power *= 10;
  std::int64_t step_ns = power;
  for (const int factor : {2, 5, 10}) {
    if (static_cast<double>(step_ns) < least_ns) step_ns = factor * power;
  }
  Ticks ticks;
  if (time.start_ns / power >= 10'000) ticks.origin_ns = round_down(time.start_ns, 100 * power);
  for (std::int64_t ns = round_down(time.start_ns, step_ns); ns < time.end_ns; ns += step_ns)
    ticks.times_ns.push_back(ns);
  return ticks;
}

std::string format_instant(std::int64_t ns) {
  static constexpr std::array units{"ns", "µs", "ms", "s"};
  if (ns == 0) return "0";
  const std::int64_t size = std::abs(ns);
  std::size_t unit = 0;
  std::int64_t unit_ns = 1;
  for (; unit + 1 < units.size() && size >= 1000 * unit_ns; ++unit) unit_ns *= 1000;
  std::string digits = fmt::format("{}.{:0{}}", size / unit_ns, size % unit_ns, 3 * unit);
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.back() == '.') digits.pop_back();
  return fmt::format("{}{} {}", ns < 0 ? "-" : "", digits, units[unit]);
}

}  // namespace stepscope::viewer
