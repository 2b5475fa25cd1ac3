#include "viewer/panels/python/source_view.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/units.h"
#include "viewer/panels/drawing/widgets.h"

namespace stepscope::viewer {

using analyzer::format_share;
using analyzer::share_of;

// As many as fit, so a frame costs the same whatever the file's length.
void SourceView::draw_lines(const File& file, std::uint32_t middle, std::int64_t whole_ns) {
  const FontScope font{Weight::regular, 0.9F};
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const float height = em(1.1F);
  const auto count = static_cast<std::size_t>(std::max(room.y / height, 1.0F));
  const std::size_t last = std::min(std::max(middle + count / 2, count), file.source.lines.size());
  const std::size_t first = last - std::min(last, count) + 1;
  for (std::size_t number = first; number <= last; ++number) {
    const float top = corner.y + static_cast<float>(number - first) * height;
    const auto columns = [&](float left, float right) {
      return Rect{{corner.x + left, top}, {corner.x + right, top + height}};
    };
    if (number == middle) fill(columns(0, room.x), translucent(theme().accent, 0.2F));
    const auto time = file.time_by_line_ns.find(static_cast<std::uint32_t>(number));
    if (time != file.time_by_line_ns.end()) {
      const double share = share_of(time->second, whole_ns);
      fill(columns(0, static_cast<float>(share) * em(2.8F)), translucent(theme().alert, 0.45F));
      draw_label_at_right(columns(0, em(2.7F)), format_share(share), theme().ink);
    }
    draw_label_at_right(columns(em(2.8F), em(5.2F)), std::to_string(number), theme().faint);
    // A space of this font is too narrow to show an indentation.
    const std::string_view line = file.source.lines[number - 1];
    const std::size_t indent = std::min(line.find_first_not_of(' '), line.size());
    draw_label(columns(em(5.8F + 0.3F * static_cast<float>(indent)), room.x), line.substr(indent),
               theme().ink);
  }
}

void SourceView::draw(const PythonFlame& flame, std::size_t node) {
  const analyzer::Frame* frame = flame.frame_of(node);
  if (frame == nullptr) return;
  const CallTree& tree = flame.tree();
  heading(tree[node].label);
  paragraph(fmt::format("{} here and in what it calls, {} of all that is shown",
                        analyzer::format_duration(tree[node].total_ns),
                        format_share(share_of(tree[node].total_ns, tree[0].total_ns))));
  if (frame->file.empty()) return;
  paragraph(label_from(frame->file), theme().faint);

  const File& file = file_.get(frame->file, [&] {
    return File{read_source_file(frame->file, document_->model.origin_ns),
                flame.time_by_line(frame->file)};
  });
  if (frame->line > file.source.lines.size() || file.source.lines.empty()) {
    paragraph("This line cannot be read on this machine, and a trace holds no source code.",
              theme().faint);
    return;
  }
  if (file.source.is_newer)
    paragraph("The file has changed since the trace began, so lines may have moved.",
              theme().alert);
  draw_lines(file, frame->line, tree[0].total_ns);
}

}  // namespace stepscope::viewer
