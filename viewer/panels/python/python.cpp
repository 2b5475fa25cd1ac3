#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "analyzer/metrics/host/machine.h"
#include "analyzer/units.h"
#include "viewer/panels/drawing/flame_graph.h"
#include "viewer/panels/drawing/widgets.h"
#include "viewer/panels/python/source_view.h"

namespace stepscope::viewer {
namespace {

using outline::Family;

ImU32 color_of_code(bool is_users) {
  return paint(outline::color_of(is_users ? Family::users_code : Family::library_code));
}

// All that follows from one choice.
struct Shown {
  Shown(const Document& document, PythonFlame made)
      : flame{std::move(made)},
        graph{flame.tree(),
              [this](std::size_t node) -> std::optional<ImU32> {
                if (flame.frame_of(node) == nullptr) return std::nullopt;
                return color_of_code(flame.is_users(node));
              }},
        source{document},
        chosen{flame.heaviest_line()} {}

  PythonFlame flame;
  FlameGraph graph;
  SourceView source;
  std::size_t chosen;
};

class PythonPanel final : public Panel {
 public:
  explicit PythonPanel(Focus& focus) : focus_{focus} {}

  void draw() override {
    const analyzer::LinkedRank& rank = focus_.rank_view().linked;
    if (rank.stacks.empty()) {
      notice("This trace has no Python stacks",
             "stepscope record samples them in any Python job. PyTorch's profiler writes them with "
             "with_stack=True.");
      return;
    }
    const std::vector<ThreadGroup>& groups = groups_.get(focus_.rank, [&] {
      choice_.group = 0;
      return thread_groups(rank);
    });
    draw_controls(groups);
    Shown& shown = *shown_.get({focus_.rank, choice_}, [&] {
      return std::make_unique<Shown>(focus_.document, PythonFlame{rank, groups, choice_});
    });
    if (shown.flame.tree().front().total_ns == 0) {
      notice("No stack is left", "Choose another thread, or a longer time.");
    } else {
      draw_graph(shown);
    }
  }

  // The chosen frame and its callers.
  std::string as_text() const override {
    if (shown_.last() == nullptr) return "";
    const Shown& shown = **shown_.last();
    const CallTree& tree = shown.flame.tree();
    std::string lines;
    for (std::size_t node = shown.chosen; node != 0; node = tree[node].parent) {
      lines +=
          fmt::format("{}\t{}\n", analyzer::format_duration(tree[node].total_ns), tree[node].label);
    }
    return lines;
  }

 private:
  void draw_thread_choice(const std::vector<ThreadGroup>& groups) {
    constexpr std::string_view all = "All threads";
    ImGui::SetNextItemWidth(em(14));
    const ImVec2 corner = ImGui::GetCursorScreenPos();
    if (ImGui::BeginCombo("##thread", nullptr, ImGuiComboFlags_HeightLarge)) {
      for (std::size_t at = 0; at <= groups.size(); ++at) {
        const auto group = at == 0 ? std::nullopt : std::optional{at - 1};
        if (!list_item(static_cast<int>(at), group ? groups[*group].name : all,
                       group == choice_.group)) {
          continue;
        }
        choice_.group = group;
        ImGui::CloseCurrentPopup();
      }
      ImGui::EndCombo();
    }
    draw_label({corner + ImVec2{em(0.5F), 0}, corner + ImVec2{em(12.4F), ImGui::GetFrameHeight()}},
               choice_.group ? groups[*choice_.group].name : all, theme().ink);
  }

  void draw_controls(const std::vector<ThreadGroup>& groups) {
    const RankView& rank = focus_.rank_view();
    draw_thread_choice(groups);
    std::vector<std::string> labels{"Whole run"};
    std::vector<Interval> times{all_time};
    if (!rank.linked.steps.empty()) {
      labels.insert(labels.begin(), "Steps after warm-up");
      times.insert(times.begin(), time_after_warmup(rank.linked));
    }
    if (focus_.range || focus_.selected) {
      labels.emplace_back("Selected on the timeline");
      times.push_back(rank.on_own_clock(focus_.range ? *focus_.range
                                                     : focus_.document.time_of(*focus_.selected)));
    }
    if (time_ >= times.size()) time_ = 0;
    same_line_if_room(em(16));
    choice(labels, time_);
    choice_.time = times[time_];
    same_line_if_room(em(8));
    ImGui::Checkbox("Only your code", &choice_.has_only_users_code);
    if (!rank.linked.stacks.is_sampled) return;
    same_line_if_room(em(9));
    ImGui::Checkbox("Leave out sleep", &choice_.has_only_time_awake);
  }

  void draw_graph(Shown& shown) {
    const std::array entries{
        LegendEntry{"your code", color_of_code(true)},
        LegendEntry{"library code", color_of_code(false)},
        LegendEntry{"A bar is a line of code, below its caller. The wider, the more time it took.",
                    0}};
    legend(entries);
    FlameGraph::Pointer pointer;
    {
      const Pane pane{"graph", {ImGui::GetContentRegionAvail().x * 0.62F, 0}};
      pointer = shown.graph.draw();
    }
    const auto is_frame = [&](const std::optional<std::size_t>& node) {
      return node && shown.flame.frame_of(*node) != nullptr;
    };
    if (is_frame(pointer.clicked)) shown.chosen = *pointer.clicked;
    ImGui::SameLine(0, em());
    {
      const Pane pane{"source"};
      shown.source.draw(shown.flame, is_frame(pointer.hovered) ? *pointer.hovered : shown.chosen);
    }
    if (!is_frame(pointer.double_clicked)) return;
    const std::size_t node = *pointer.double_clicked;
    focus_.go_to_first_match_of(std::string{focus_.rank_view().linked.stacks.is_sampled
                                                ? shown.flame.tree()[node].label
                                                : shown.flame.frame_of(node)->function});
  }

  Focus& focus_;
  PythonFlame::Choice choice_;
  std::size_t time_ = 0;
  Cached<std::size_t, std::vector<ThreadGroup>> groups_;
  Cached<std::pair<std::size_t, PythonFlame::Choice>, std::unique_ptr<Shown>> shown_;
};

}  // namespace

std::unique_ptr<Panel> make_python_panel(Focus& focus) {
  return std::make_unique<PythonPanel>(focus);
}

}  // namespace stepscope::viewer
