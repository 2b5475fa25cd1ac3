// A loop on the host, sketched step by step in milliseconds, and the rules' verdicts on it.
#pragma once

#include <cmath>
#include <optional>
#include <stdexcept>

#include "tests/analyzer/analysis_fixture.h"

namespace stepscope::analyzer {

class TimedLoop : public Analysis {
 protected:
  static std::int64_t ns(double ms) { return std::llround(ms * 1e6); }
  static auto is_about(double ms) {
    return testing::Optional(testing::AllOf(testing::Ge(ns(ms - 0.1)), testing::Le(ns(ms + 0.1))));
  }

  void add_span(trace::SiteId site, double from_ms, double to_ms) {
    job.sink.add(trace::Span{.start_ns = ns(from_ms),
                             .duration_ns = ns(to_ms) - ns(from_ms),
                             .thread = job.thread,
                             .site = site});
  }
  void range(std::string_view name, trace::Role role, double from_ms, double to_ms) {
    add_span(job.site(name, trace::Kind::range, role), from_ms, to_ms);
  }
  void op(std::string_view name, trace::Role role, double from_ms, double to_ms) {
    add_span(job.site(name, trace::Kind::op, role), from_ms, to_ms);
  }
  void end_step(double duration_ms) {
    job.step(steps_++, ns(now_ms), ns(now_ms + duration_ms));
    now_ms += duration_ms;
  }

  // The first of these calls ends the sketch.
  const Report& result() { return result_ ? *result_ : result_.emplace(report(options)); }
  Status status(std::string_view rule) { return row_of(rule, result().rules).status; }
  const Finding& finding(std::string_view rule) { return row_of(rule, result().findings); }

  AnalysisOptions options;
  double now_ms = 0;

 private:
  template <class Row>
  static const Row& row_of(std::string_view rule, const std::vector<Row>& rows) {
    const auto found = std::ranges::find(rows, rule, &Row::rule);
    if (found == rows.end()) throw std::runtime_error{"the report lacks " + std::string{rule}};
    return *found;
  }

  std::int64_t steps_ = 0;
  std::optional<Report> result_;
};

}  // namespace stepscope::analyzer
