#include "cli/analysis.h"

#include <charconv>

#include "analyzer/compare/saved_report.h"
#include "trace/error.h"

namespace stepscope::cli {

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

analyzer::Report analyze(const Inputs& inputs, const analyzer::AnalysisOptions& options,
                         const trace::Selection& selection) {
  analyzer::JobAnalysis job{options};
  inputs.read_by_rank(selection, [&](const trace::Model& model) { job.add(model); });
  try {
    return std::move(job).finish();
  } catch (const trace::Error& error) {
    throw trace::Error{inputs.title(), error.what()};
  }
}

analyzer::Report read_run(const Inputs& inputs, const analyzer::AnalysisOptions& options) {
  const std::string& first = inputs.paths().front();
  if (inputs.paths().size() > 1 || !analyzer::is_saved_report(first))
    return analyze(inputs, options,
                   {.extent = trace::Selection::Extent::sample, .steps = options.steps});
  return analyzer::read_saved_report(first);
}

}  // namespace stepscope::cli
