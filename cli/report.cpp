#include <algorithm>
#include <charconv>
#include <iostream>
#include <set>

#include "analyzer/analyze.h"
#include "analyzer/rules/threshold_names.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs.h"
#include "exporters/exporters.h"
#include "importers/inputs.h"
#include "trace/error.h"
#include "trace/output_file.h"

namespace stepscope::cli {
namespace {

// "A:B", "A:", ":B" or "A".
analyzer::StepRange parse_steps(std::string_view text) {
  const auto parse = [](std::string_view digits, std::int64_t& number) {
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    return digits.empty() || (error == std::errc{} && end == digits.end());
  };
  const std::size_t colon = text.find(':');
  analyzer::StepRange range;
  const bool is_valid =
      !text.empty() && parse(text.substr(0, colon), range.first) &&
      parse(colon == std::string_view::npos ? text : text.substr(colon + 1), range.last);
  if (!is_valid || range.first > range.last) {
    throw trace::Error{"--steps takes the first and the last step's number, as in 10:20, not '" +
                       std::string{text} + "'"};
  }
  return range;
}

class ReportCommand final : public Command {
 public:
  About about() const override {
    return {"report", "Print where time and memory went, and what to fix.",
            "stepscope report run.sqlite --html run.html"};
  }

  void declare(Arguments& arguments) override {
    inputs_.declare(arguments);
    arguments.add(json_, {"--json", "Also write it as JSON; - is standard output.", "FILE"});
    arguments.add(html_, {"--html", "Also write it as one self-contained page.", "FILE"});
    arguments.add(markdown_, {"--markdown", "Also write it as Markdown.", "FILE"});
    arguments.add(steps_, {"--steps", "Only the steps numbered A to B, both included.", "A:B"});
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
    analyzer::AnalysisOptions options{.rank = rank_, .with_timelines = html_.has_value()};
    if (steps_) options.steps = parse_steps(*steps_);
    for (const std::string& question : what_ifs_) options.what_ifs.emplace_back(question);
    if (explained_step_) options.steps_to_explain = {*explained_step_};
    for (const std::string& setting : thresholds_)
      analyzer::set_threshold(options.thresholds, setting);
    const bool prints_a_file = check_outputs();

    const analyzer::Report report = analyze(options);
    const std::string title = inputs_.title();
    check_explained_step(report);
    if (json_) write_pieces(*json_, [&](const auto& out) { exporters::write_json(report, out); });
    if (html_) write(*html_, exporters::to_html(report, title));
    if (markdown_) write(*markdown_, exporters::to_markdown(report, title));
    if (!prints_a_file) std::cout << exporters::to_text(report, title, output_style());
    flush_results();
    return 0;
  }

 private:
  static bool is_standard_output(std::string_view path) {
    return path == "-" || path == "/dev/stdout";
  }

  static void write_pieces(const std::string& path, const auto& make) {
    if (is_standard_output(path)) {
      make([](std::string_view piece) { std::cout << piece; });
    } else {
      trace::write_pieces(path, make);
    }
  }

  static void write(const std::string& path, std::string_view content) {
    write_pieces(path, [content](const auto& out) { out(content); });
  }

  // Throws unless a report may be written there. Returns a name that all its spellings share.
  std::filesystem::path check_file(const std::string& path) const {
    trace::check_writable(path);
    inputs_.protect_from(path);
    // As in `report --json *.gz`, where the first trace is taken for the output.
    if (importers::is_trace_file(path)) {
      throw trace::Error{path, "this is a trace, and a report will not replace it"};
    }
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  }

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
    throw trace::Error{inputs_.title(), message};
  }

  // Returns whether one of them is standard output.
  bool check_outputs() const {
    std::set<std::filesystem::path> taken;
    for (const auto& path : {json_, html_, markdown_}) {
      if (!path) continue;
      const std::filesystem::path place = is_standard_output(*path) ? "-" : check_file(*path);
      if (!taken.insert(place).second) {
        throw trace::Error{*path, "two outputs cannot go to one place"};
      }
    }
    return taken.contains("-");
  }

  analyzer::Report analyze(const analyzer::AnalysisOptions& options) const {
    analyzer::JobAnalysis job{options};
    using Extent = trace::Selection::Extent;
    const trace::Selection selection{.extent = reads_all_ ? Extent::all : Extent::sample,
                                     .steps = options.steps,
                                     .focus = explained_step_};
    inputs_.read_by_rank(selection, [&](const trace::Model& model) { job.add(model); });
    try {
      return std::move(job).finish();
    } catch (const trace::Error& error) {
      throw trace::Error{inputs_.title(), error.what()};
    }
  }

  Inputs inputs_;
  std::optional<std::string> json_;
  std::optional<std::string> html_;
  std::optional<std::string> markdown_;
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
