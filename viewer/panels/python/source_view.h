#pragma once

#include <map>
#include <string>

#include "viewer/model/python/python_flame.h"
#include "viewer/model/python/source_file.h"
#include "viewer/panels/panel.h"

namespace stepscope::viewer {

// The lines around one frame of a flame graph, each with its share of the graph's time.
class SourceView {
 public:
  explicit SourceView(const Document& document) : document_{&document} {}

  // `flame` must be the same in each call.
  void draw(const PythonFlame& flame, std::size_t node);

 private:
  struct File {
    SourceFile source;
    std::map<std::uint32_t, std::int64_t> time_by_line_ns;
  };

  static void draw_lines(const File& file, std::uint32_t middle, std::int64_t whole_ns);

  const Document* document_;
  Cached<std::string_view, File> file_;
};

}  // namespace stepscope::viewer
