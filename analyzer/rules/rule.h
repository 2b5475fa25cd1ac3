// A rule is a function in a file of its own, declared here, and a row in table.cpp.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "analyzer/link/linked_rank.h"
#include "analyzer/replay/edit.h"
#include "analyzer/report.h"
#include "analyzer/rules/thresholds.h"

namespace stepscope::analyzer {

// The pattern is not there, or cannot apply.
struct Clean {};

// The trace lacks the evidence.
struct NotChecked {
  std::string how_to_check;
};

struct Diagnosis {
  Finding finding;          // Its rule, rank and saving of time are filled in afterwards.
  std::optional<Edit> fix;  // What the fix would change, if that can be told.
};

using Verdict = std::variant<Clean, NotChecked, Diagnosis>;

struct Subject {
  const LinkedRank& rank;
  const RankReport& figures;  // Still without its critical path and roofline.
  const Thresholds& thresholds;
};

struct Rule {
  std::string_view name;
  Verdict (*check)(const Subject& subject);
  bool needs_detail = true;  // If not, what is kept of every step will do.
};

inline NotChecked ask_for_detail() {
  return {"no step with detail shows it; ask for more with stepscope capture"};
}

Verdict check_allocator_churn(const Subject& subject);
Verdict check_conv_bias_before_norm(const Subject& subject);
Verdict check_elementwise_indexing(const Subject& subject);
Verdict check_exposed_communication(const Subject& subject);
Verdict check_extra_device_copy(const Subject& subject);
Verdict check_fp32_matmul(const Subject& subject);
Verdict check_graph_break(const Subject& subject);
Verdict check_host_sync(const Subject& subject);
Verdict check_input_bound(const Subject& subject);
Verdict check_launch_bound(const Subject& subject);
Verdict check_loader_head_of_line(const Subject& subject);
Verdict check_memory_fragmentation(const Subject& subject);
Verdict check_memory_leak(const Subject& subject);
Verdict check_misaligned_matmul(const Subject& subject);
Verdict check_miscounted_steps(const Subject& subject);
Verdict check_mixed_precision_unused(const Subject& subject);
Verdict check_pageable_copy(const Subject& subject);
Verdict check_per_tensor_optimizer(const Subject& subject);
Verdict check_recompile(const Subject& subject);
Verdict check_recompile_limit(const Subject& subject);
Verdict check_slow_step(const Subject& subject);
Verdict check_zero_grad_fill(const Subject& subject);

// Where two see the same time, the earlier owns the saving.
std::span<const Rule> all_rules();

}  // namespace stepscope::analyzer
