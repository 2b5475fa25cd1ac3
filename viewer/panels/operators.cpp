#include "outline/tables/gpu.h"
#include "outline/tables/owners.h"
#include "outline/tables/totals.h"
#include "viewer/panels/drawing/data_table.h"
#include "viewer/panels/drawing/flame_graph.h"
#include "viewer/panels/drawing/roofline_plot.h"
#include "viewer/panels/drawing/widgets.h"
#include "viewer/panels/panel.h"

namespace stepscope::viewer {
namespace {

struct Flames {
  Flames(const Document& document, CallTree made)
      : tree{std::move(made)},
        graph{tree, [this, &document](std::size_t node) -> std::optional<ImU32> {
                const std::optional<trace::SiteId>& site = tree[node].site;
                if (!site) return std::nullopt;
                return paint(outline::color_of(document.look_of(*site).family));
              }} {}

  CallTree tree;
  FlameGraph graph;
};

class OperatorsPanel final : public Panel {
 public:
  explicit OperatorsPanel(Focus& focus) : focus_{focus} {}

  void draw() override {
    const ImVec2 room = ImGui::GetContentRegionAvail();
    {
      const Pane pane{"totals", {0, room.y * 0.5F}};
      draw_totals();
    }
    {
      const Pane pane{"flame graph", {room.x * 0.58F, 0}};
      draw_flames();
    }
    ImGui::SameLine(0, em());
    const Pane pane{"roofline"};
    heading("Roofline");
    if (const auto* point = draw_roofline(focus_.rank_view().report->roofline))
      focus_.go_to_first_match_of(point->name);
  }

  std::string as_text() const override {
    const Totals* totals = totals_.last();
    return totals == nullptr || totals->tables.empty() ? ""
                                                       : totals->tables[table_].view().as_text();
  }

 private:
  struct Totals {
    std::vector<std::string> names;
    std::vector<DataTable> tables;
    std::size_t searchable = 0;  // So many of the first have names that the timeline has too.
  };

  static Totals totals_of(const analyzer::RankReport& rank) {
    Totals totals;
    const auto add = [&](std::string name, outline::Table table) {
      if (table.rows.empty()) return;
      totals.names.push_back(std::move(name));
      totals.tables.emplace_back(std::move(table));
    };
    add("Kernels", outline::kernels_table(rank));
    add("Operators", outline::operators_table(rank));
    add("Calls to the GPU", outline::gpu_calls_table(rank));
    add("Modules", outline::modules_table(rank));
    totals.searchable = totals.tables.size();
    add("Source lines", outline::lines_table(rank, rank.owners.lines.size()));
    add("Rates", outline::roofline_table(rank));
    add("Streams", outline::streams_table(rank));
    return totals;
  }

  void draw_totals() {
    Totals& totals =
        totals_.get(focus_.rank, [this] { return totals_of(*focus_.rank_view().report); });
    if (totals.tables.empty()) {
      notice("This trace has no operators or kernels", "Record the CPU's or the GPU's activity.");
      return;
    }
    table_ = std::min(table_, totals.tables.size() - 1);
    choice(totals.names, table_);
    same_line_if_room(em(20));
    DataTable& table = totals.tables[table_];
    table.draw_tools(filter_);
    const auto row = table.draw();
    if (!row || table_ >= totals.searchable) return;
    const outline::Cell& name = table.view().table().rows[*row].front();
    focus_.go_to_first_match_of(name.full_text.empty() ? name.text : name.full_text);
  }

  void draw_flames() {
    const Document& document = focus_.document;
    const bool has_gpu = focus_.rank_view().linked.has_gpu_work();
    ImGui::AlignTextToFramePadding();
    heading("Flame graph");
    if (has_gpu) {
      ImGui::SameLine(0, em());
      choice(std::array<std::string, 2>{"GPU time", "Host time"}, flame_);
    }
    const bool is_of_gpu = has_gpu && flame_ == 0;
    Flames& flames = *flames_.get({focus_.rank, is_of_gpu}, [&] {
      return std::make_unique<Flames>(
          document, (is_of_gpu ? gpu_call_tree : host_call_tree)(document, focus_.rank));
    });
    const auto node = flames.graph.draw().double_clicked;
    if (const auto site = node ? flames.tree[*node].site : std::nullopt)
      focus_.go_to_first_match_of(std::string{document.model.catalog.name(*site)});
  }

  Focus& focus_;
  Cached<std::size_t, Totals> totals_;
  Cached<std::pair<std::size_t, bool>, std::unique_ptr<Flames>> flames_;
  std::size_t table_ = 0;
  std::size_t flame_ = 0;
  std::string filter_;
};

}  // namespace

std::unique_ptr<Panel> make_operators_panel(Focus& focus) {
  return std::make_unique<OperatorsPanel>(focus);
}

}  // namespace stepscope::viewer
