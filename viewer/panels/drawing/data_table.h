#pragma once

#include <imgui.h>

#include <optional>
#include <string>

#include "viewer/model/table_view.h"

namespace stepscope::viewer {

// A table of any length that sorts by a click on a header.
class DataTable {
 public:
  DataTable() = default;
  explicit DataTable(outline::Table table);

  bool is_empty() const { return view_.table().rows.empty(); }
  const TableView& view() const { return view_; }

  // A box that filters the rows by `words`, and a button that copies them.
  void draw_tools(std::string& words);
  // Returns the row that was clicked. A height of 0 takes the room that is left.
  std::optional<std::size_t> draw(float height = 0);
  // The height at which it needs no scrolling.
  float full_height() const;

 private:
  float wanted_width(std::size_t column) const;
  float total_width(float most_for_long_text) const;
  void set_up_columns(float room) const;
  void follow_sorting();
  bool draw_row(std::size_t row) const;

  TableView view_;
  std::string words_;
  std::vector<std::string> widest_;  // By column: the text that it should have room for.
  bool needs_sorting_ = true;
};

}  // namespace stepscope::viewer
