// What a function's calls would take if one graph served them all.
#pragma once

#include <span>
#include <vector>

#include "analyzer/rules/compile/compile_history.h"

namespace stepscope::analyzer {

class CompileSavings {
 public:
  explicit CompileSavings(const LinkedRank& rank) : rank_{rank} {}

  // Those that have ended are paid once, and are no part of the edit.
  void remove_recompiles(const CompileHistory& history);
  void compile_calls(const CompileHistory& history, std::span<const SpanIndex> calls);

  // With the time that was observed, and with the fix and its assumption if it has an estimate.
  Diagnosis complete(Finding finding) &&;

 private:
  void match_compiled_calls(std::span<const SpanIndex> compiled, std::span<const SpanIndex> calls);

  const LinkedRank& rank_;
  Edit edit_;
  std::vector<Interval> observed_;
  std::int64_t once_ns_ = 0;
  bool has_recompiles_ = false;
  bool has_matched_ = false;
  bool has_fused_ = false;
};

}  // namespace stepscope::analyzer
