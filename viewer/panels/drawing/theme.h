#pragma once

#include <imgui.h>

#include "outline/palette.h"

namespace stepscope::viewer {

constexpr ImU32 paint(outline::Rgb color, unsigned alpha = 255) {
  return IM_COL32((color >> 16) & 255, (color >> 8) & 255, color & 255, alpha);
}

// `share` of the way from one to the other.
ImU32 blend(ImU32 from, ImU32 to, float share);
ImU32 translucent(ImU32 color, float alpha);

// The same as the HTML report's.
struct Theme {
  ImU32 page;
  ImU32 panel;
  ImU32 ink;
  ImU32 faint;
  ImU32 rule;
  ImU32 accent;
  ImU32 alert;
};

// For text on a timeline's bars, which are light in both themes.
constexpr ImU32 ink_on_bars = paint(0x14171c);

const Theme& theme();
// Between frames. `scale` is that of all text and spacing.
void set_theme(bool is_dark, float scale);

// The unit of layout: the height of ordinary text.
float em(float count = 1);

}  // namespace stepscope::viewer
