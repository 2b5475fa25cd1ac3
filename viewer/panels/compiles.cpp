#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analyzer/units.h"
#include "outline/printable.h"
#include "viewer/model/compile_log.h"
#include "viewer/panels/drawing/data_table.h"
#include "viewer/panels/drawing/widgets.h"
#include "viewer/panels/panel.h"

namespace stepscope::viewer {
namespace {

using analyzer::CompiledFunction;
using analyzer::format_count;
using outline::printable;

void draw_summary(const CompiledFunction& function) {
  heading(printable(function.function));
  paragraph(printable(function.location), theme().accent);
  std::vector<std::string> told;
  if (function.total_ns != trace::absent)
    told.push_back(analyzer::format_duration(function.total_ns) + " of compiling");
  if (function.recompiles != trace::absent)
    told.push_back(format_count(function.recompiles, "recompile"));
  if (function.graph_breaks != trace::absent)
    told.push_back(format_count(function.graph_breaks, "graph break"));
  if (!told.empty()) paragraph(fmt::format("{}.", fmt::join(told, ", ")));
  if (function.limit_hit)
    paragraph("It hit the limit, so calls that fit no variant run uncompiled.", theme().alert);
}

class CompilesPanel final : public Panel {
 public:
  explicit CompilesPanel(Focus& focus) : focus_{focus} {}

  void draw() override {
    const std::vector<CompiledFunction>& functions = focus_.rank_view().report->compiles;
    if (functions.empty()) {
      notice("Nothing was compiled in this trace",
             "Each compiled function would be listed here, with its variants and the guard that "
             "made each of them necessary.");
      return;
    }
    chosen_ = std::min(chosen_, functions.size() - 1);
    draw_list(functions);
    ImGui::SameLine(0, em());
    const Pane pane{"function"};
    draw_summary(functions[chosen_]);
    Log& log = log_.get({focus_.rank, chosen_}, [&] {
      CompileLog found = compile_log(focus_.rank_view().linked, functions[chosen_]);
      return Log{DataTable{std::move(found.table)}, std::move(found.events)};
    });
    log.table.draw_tools(filter_);
    if (const auto row = log.table.draw())
      focus_.go_to(EventRef{focus_.rank, EventType::compile, log.events[*row]});
  }

  std::string as_text() const override {
    return log_.last() == nullptr ? "" : log_.last()->table.view().as_text();
  }

 private:
  struct Log {
    DataTable table;
    std::vector<std::uint32_t> events;
  };

  void draw_list(std::span<const CompiledFunction> functions) {
    const Pane pane{"functions", {em(17), 0}, ImGuiChildFlags_Borders};
    for (std::size_t at = 0; at < functions.size(); ++at) {
      const CompiledFunction& function = functions[at];
      std::string note;
      if (function.graph_breaks > 0) note = format_count(function.graph_breaks, "break");
      if (function.recompiles > 0) note = format_count(function.recompiles, "recompile");
      if (function.limit_hit) note = "limit hit";
      if (list_item(static_cast<int>(at), printable(function.function), at == chosen_, note))
        chosen_ = at;
    }
  }

  Focus& focus_;
  std::size_t chosen_ = 0;
  Cached<std::pair<std::size_t, std::size_t>, Log> log_;
  std::string filter_;
};

}  // namespace

std::unique_ptr<Panel> make_compiles_panel(Focus& focus) {
  return std::make_unique<CompilesPanel>(focus);
}

}  // namespace stepscope::viewer
