#pragma once

namespace stepscope::viewer {

// The contexts of ImGui and ImPlot, with the fonts. One at a time.
class Gui {
 public:
  Gui();
  ~Gui();
  Gui(const Gui&) = delete;
  Gui& operator=(const Gui&) = delete;
};

enum class Weight : bool { regular, bold };

// The font of all text while it lives. `size` is beside that of ordinary text.
class FontScope {
 public:
  explicit FontScope(Weight weight, float size = 1);
  ~FontScope();
  FontScope(const FontScope&) = delete;
  FontScope& operator=(const FontScope&) = delete;
};

}  // namespace stepscope::viewer
