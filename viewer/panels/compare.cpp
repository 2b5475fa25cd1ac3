#include "compare/pages.h"
#include "outline/printable.h"
#include "viewer/panels/drawing/data_table.h"
#include "viewer/panels/drawing/widgets.h"
#include "viewer/panels/panel.h"

namespace stepscope::viewer {
namespace {

using outline::printable;

constexpr std::size_t rows_per_table = 12;

class ComparePanel final : public Panel {
 public:
  explicit ComparePanel(Focus& focus) : focus_{focus} {}

  void draw() override {
    const Document& document = focus_.document;
    if (ImGui::Button("Make this run the baseline"))
      focus_.baseline = std::make_shared<Baseline>(document.title, document.report);
    if (!focus_.baseline) {
      notice("There is no baseline to compare with",
             "Make this run the baseline and open another, or start with --baseline.");
      return;
    }
    Shown& shown = shown_.get(focus_.baseline, [&] { return compare_with(*focus_.baseline); });
    ImGui::SameLine(0, em());
    text(printable(shown.page.title), theme().faint);
    {
      const Pane words{"words", {ImGui::GetContentRegionAvail().x * 0.42F, 0}};
      draw_words(shown.page);
    }
    ImGui::SameLine(0, em());
    const Pane tables{"tables"};
    for (DataTable& table : shown.tables) table.draw(table.full_height());
  }

  std::string as_text() const override {
    if (shown_.last() == nullptr) return {};
    std::string lines = printable(shown_.last()->page.verdict) + '\n';
    for (const DataTable& table : shown_.last()->tables) lines += '\n' + table.view().as_text();
    return lines;
  }

 private:
  struct Shown {
    outline::Page page;
    std::vector<DataTable> tables;
  };

  Shown compare_with(const Baseline& baseline) const {
    const Document& document = focus_.document;
    Shown shown{page_of(analyzer::compare_runs({&baseline.report, 1}, document.report),
                        document.title + " against " + baseline.title, rows_per_table)};
    for (outline::Table& table : shown.page.tables) shown.tables.emplace_back(std::move(table));
    return shown;
  }

  static void draw_words(const outline::Page& page) {
    {
      const FontScope font{Weight::bold, 1.1F};
      paragraph(printable(page.verdict));
    }
    for (const std::string& warning : page.warnings) paragraph(printable(warning), theme().alert);
    for (const auto& [title, location, more] : page.items) {
      ImGui::Spacing();
      paragraph(printable(title));
      paragraph(printable(location), theme().accent);
      paragraph(printable(more), theme().faint);
    }
    ImGui::Spacing();
    for (const std::string& note : page.notes) paragraph(printable(note), theme().faint);
  }

  Focus& focus_;
  Cached<std::shared_ptr<const Baseline>, Shown> shown_;
};

}  // namespace

std::unique_ptr<Panel> make_compare_panel(Focus& focus) {
  return std::make_unique<ComparePanel>(focus);
}

}  // namespace stepscope::viewer
