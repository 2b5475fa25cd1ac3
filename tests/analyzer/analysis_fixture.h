#pragma once

#include <gmock/gmock.h>

#include "analyzer/analyze.h"
#include "tests/support/trace_sketch.h"

namespace stepscope::analyzer {

class Analysis : public testing::Test {
 protected:
  Report report(const AnalysisOptions& options = {}) {
    return analyze(std::move(builder).finish(), options);
  }
  RankReport first_rank(const AnalysisOptions& options = {}) { return report(options).ranks.at(0); }

  trace::ModelBuilder builder;
  test::TraceSketch job{builder,
                        {.framework = "pytorch", .categories = trace::Provenance::declared}};
};

}  // namespace stepscope::analyzer
