#pragma once

#include <array>
#include <memory>

#include "viewer/panels/panel.h"

namespace stepscope::viewer {

// One open document, with its tabs.
class Workspace {
 public:
  Workspace(std::unique_ptr<Document> document, Tab tab);

  Focus& focus() { return focus_; }
  const Focus& focus() const { return focus_; }

  // The tabs and the choice of rank, for the window's top bar.
  void draw_controls();
  void draw();
  bool is_moving() const;

 private:
  void draw_tab(Tab tab);
  void draw_rank_choice();
  std::unique_ptr<Panel>& panel_of(Tab tab) { return panels_.at(static_cast<std::size_t>(tab)); }

  std::unique_ptr<Document> document_;
  Focus focus_;
  std::array<std::unique_ptr<Panel>, trace::count_of<Tab>> panels_;  // Made when first shown.
};

}  // namespace stepscope::viewer
