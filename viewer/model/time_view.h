// The stretch of time that is on the screen, and how it moves.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "viewer/model/event_ref.h"

namespace stepscope::viewer {

class TimeView {
 public:
  // It shows all of `whole`, and never strays far from it.
  explicit TimeView(const Interval& whole);

  double start_ns() const { return shown_.start_ns; }
  double width_ns() const { return shown_.width_ns; }
  // What it shows once it has come to rest.
  Interval destination() const;

  // These glide there. `anchor` stays in its place: 0 is the left edge and 1 the right.
  void zoom(double anchor, double factor);
  void show(const Interval& time);
  void fit() { destination_ = whole_; }
  // At once, by that many widths.
  void pan(double widths);

  void advance(double seconds);
  void arrive() { shown_ = destination_; }
  bool is_moving() const { return shown_ != destination_; }

 private:
  struct Stretch {
    double start_ns;
    double width_ns;

    bool operator==(const Stretch&) const = default;
  };

  double allowed_width(double width_ns) const;
  Stretch allowed(const Stretch& wanted) const;

  Stretch whole_{};
  Stretch shown_{};
  Stretch destination_{};
};

// Round times. Far into a trace they count from an origin nearby, so that their labels stay short.
struct Ticks {
  std::int64_t origin_ns = 0;
  std::vector<std::int64_t> times_ns;
};

// No more than about `most`.
Ticks ticks_in(const Interval& time, double most);

// With every digit that matters: "12.3405 ms".
std::string format_instant(std::int64_t ns);

}  // namespace stepscope::viewer
