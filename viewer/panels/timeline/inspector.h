#pragma once

#include "viewer/model/timeline/details.h"
#include "viewer/model/timeline/range_statistics.h"
#include "viewer/panels/drawing/data_table.h"
#include "viewer/panels/panel.h"

namespace stepscope::viewer {

// Below the timeline: what is known of the selected event, or the statistics of the range.
class Inspector {
 public:
  explicit Inspector(Focus& focus) : focus_{focus} {}

  bool is_open() const { return focus_.selected || focus_.range; }
  void draw();
  std::string as_text() const;

 private:
  struct Range {
    analyzer::ByPart<std::int64_t> parts_ns;
    std::string summary;
    std::string machine;
    DataTable table;
  };

  void draw_event(const Details& details);
  void draw_range(Range& range);

  Focus& focus_;
  Cached<EventRef, Details> details_;
  Cached<std::pair<std::size_t, Interval>, Range> range_;
  std::string filter_;
};

}  // namespace stepscope::viewer
