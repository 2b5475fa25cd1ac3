#pragma once

#include <cstdint>

#include "trace/store/retention/retention.h"
#include "trace/store/retention/series_thinner.h"
#include "trace/store/retention/stack_folder.h"
#include "trace/store/retention/step_folder.h"

namespace stepscope::trace {

// Knows about how much room all that is kept for every step takes, and makes a little coarser
// whatever is furthest beyond its share. The job's own steps, counters and compiles have a half,
// the samples of stacks a third and the machine's counters a sixth. Each may use what the others
// leave.
class SummaryKeeper {
 public:
  SummaryKeeper(Database& database, Catalog& catalog, StoredNames& names, Retention& retention)
      : retention_{&retention},
        folder_{database, catalog},
        thinner_{database, catalog, names},
        stacks_{database, catalog, names} {}

  // For each row that is added, with the bytes of the names that had to be stored for it.
  void see(const Step& step, std::int64_t);
  void see(const CounterSample& sample, std::int64_t bytes);
  void see(const Compile&, std::int64_t bytes) { compiles_.add(compile_bytes + bytes); }
  void see(const auto& /*detail*/, std::int64_t) {}
  void see_stack(const StackSample& sample, TextId stored) { stacks_.see(sample, stored); }
  void see_withdrawn_steps(std::int64_t rows) { steps_.remove(rows); }

  // Returns false if they take no more than that, or if nothing can be made coarser. It may give up
  // detail too.
  bool coarsen_above(std::int64_t most_bytes, std::span<const StepRange> asked_for);

 private:
  static constexpr std::int64_t step_bytes = 55;  // With its entry in the index.
  static constexpr std::int64_t counter_bytes = 32;
  static constexpr std::int64_t compile_bytes = 50;

  struct Load {
    void add(std::int64_t more_bytes);
    void remove(std::int64_t fewer_rows);

    std::int64_t rows = 0;
    std::int64_t bytes = 0;
  };

  bool coarsen_jobs_own(std::span<const StepRange> asked_for);
  bool coarsen_steps(std::span<const StepRange> asked_for);

  Retention* retention_;
  StepFolder folder_;
  SeriesThinner thinner_;
  StackFolder stacks_;
  Load steps_;
  Load counters_;
  Load machine_;
  Load compiles_;
};

}  // namespace stepscope::trace
