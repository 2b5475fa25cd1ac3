#include <algorithm>
#include <iostream>

#include "analyzer/rules/thresholds.h"
#include "base/error.h"
#include "cli/analysis.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/outputs.h"
#include "exporters/exporters.h"

namespace stepscope::cli {
namespace {

class ReportCommand final : public Command {
 public:
  About about() const override {
    return {"report", "Print where time and memory went, and what to fix.",
            "stepscope report run.sqlite --html run.html"};
  }

  void declare(Arguments& arguments) override {
    inputs_.declare(arguments);
    outputs_.declare(arguments);
    arguments.add(steps_, {"--steps", "Only the steps numbered A to B, both included.", "A:B"});
    inputs_.declare_step_range(arguments);
    arguments.add(explained_step_,
                  {"--explain-step", "Compare this step with the median one.", "N"});
    arguments.add(reads_all_,
                  {"--all-detail", "Of a long trace, read every step and not a sample."});
    arguments.add(thresholds_,
                  {"--threshold", "Change where a rule fires. May be repeated.", "NAME=VALUE"});
    arguments.add(rank_, {"--rank", "Report on this rank only.", "N"});
    arguments.add(
        what_ifs_,
        {"--what-if",
         "Predict the step if all that matches ran so many times as fast. May be repeated.",
         "PATTERN=2x"});
  }

  int run() override {
    analyzer::AnalysisOptions options{.rank = rank_, .with_timelines = outputs_.html.has_value()};
    if (steps_) options.steps = parse_steps(*steps_);
    for (const std::string& question : what_ifs_) options.what_ifs.emplace_back(question);
    if (explained_step_) options.steps_to_explain = {*explained_step_};
    for (const std::string& setting : thresholds_) options.thresholds.set(setting);
    outputs_.check({&inputs_, 1});

    using Extent = trace::Selection::Extent;
    const analyzer::Report report = analyze(inputs_, options,
                                            {.extent = reads_all_ ? Extent::all : Extent::sample,
                                             .steps = options.steps,
                                             .focus = explained_step_});
    const std::string title = inputs_.title();
    check_explained_step(report);
    const auto& [json, html, markdown, prints_text] = outputs_;
    if (json) write_output(*json, [&](const auto& out) { exporters::write_json(report, out); });
    if (html) write_output(*html, exporters::to_html(report, title));
    if (markdown) write_output(*markdown, exporters::to_markdown(report, title));
    if (prints_text) std::cout << exporters::to_text(report, title, output_style());
    flush_results();
    return 0;
  }

 private:
  void check_explained_step(const analyzer::Report& report) const {
    const auto lacks_it = [](const analyzer::RankReport& rank) {
      return rank.explained_steps.empty();
    };
    if (!explained_step_ || !std::ranges::all_of(report.ranks, lacks_it)) return;
    std::string message = "there is no step " + std::to_string(*explained_step_) + " to explain";
    if (!report.ranks.empty() && !report.ranks.front().steps.empty()) {
      const std::vector<trace::Step>& steps = report.ranks.front().steps;
      message += (steps_ ? "; those of --steps are " : "; the steps are ") +
                 std::to_string(steps.front().number) + " to " +
                 std::to_string(steps.back().number);
    }
    throw Error{inputs_.title(), message};
  }

  Inputs inputs_;
  Outputs outputs_;
  std::optional<std::string> steps_;
  std::optional<std::int64_t> explained_step_;
  std::optional<std::int64_t> rank_;
  std::vector<std::string> thresholds_;
  std::vector<std::string> what_ifs_;
  bool reads_all_ = false;
};

}  // namespace

std::unique_ptr<Command> make_report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace stepscope::cli
