#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "analyzer/link/linked_rank.h"
#include "analyzer/replay/what_if.h"
#include "analyzer/report.h"
#include "analyzer/rules/thresholds.h"
#include "trace/model/model.h"

namespace stepscope::analyzer {

class JobEnding;

struct AnalysisOptions {
  bool shows(std::int64_t number) const { return rank.value_or(number) == number; }

  // The one to report on. The others still count in what it waits for, and in its savings.
  std::optional<std::int64_t> rank;
  StepRange steps;
  Thresholds thresholds;
  std::vector<WhatIf> what_ifs;
  std::vector<std::int64_t> steps_to_explain;
  bool with_timelines = true;
};

// Throws Error if the options select a rank or steps that the trace does not have.
Report analyze(const trace::Model& model, const AnalysisOptions& options = {});

// The same, for a job that is read in parts. It keeps none of a rank's events.
class JobAnalysis {
 public:
  explicit JobAnalysis(AnalysisOptions options);
  ~JobAnalysis();

  // A rank that was added before is replaced.
  void add(const trace::Model& model);
  // For a caller that keeps the links. They must be of the options' steps.
  void add(const LinkedRank& linked, std::optional<std::int64_t> origin_ns);
  // Such a caller adds this too, once for each model: the processes that are no ranks.
  void add_launchers(const trace::Catalog& catalog);
  Report finish() &&;

 private:
  struct Rank;

  void keep_charts_of_few(const LinkedRank& linked, RankReport& added);
  void set_apart_own_clocks();
  void check_selection() const;

  AnalysisOptions options_;
  std::vector<std::size_t> fix_order_;
  std::unique_ptr<JobEnding> ending_;
  std::map<std::int64_t, std::unique_ptr<Rank>> ranks_;
  std::vector<RankReport*> charted_;  // Those of `ranks_` that still have their charts.
};

}  // namespace stepscope::analyzer
