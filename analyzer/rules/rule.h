// A rule is one file under this folder, which describes it as a Rule, and one row of the table at
// the end of this file. Everything else learns of it from that description.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "analyzer/evidence/needs.h"
#include "analyzer/link/linked_rank.h"
#include "analyzer/replay/edit.h"
#include "analyzer/report.h"
#include "analyzer/rules/thresholds.h"

namespace stepscope::analyzer {

struct Job;

// The pattern is not there, or cannot apply.
struct Clean {};

// The trace lacks the evidence.
struct NotChecked {
  std::string how_to_check;
};

struct Diagnosis {
  Diagnosis at(std::vector<Place> places) && {
    finding.places = std::move(places);
    return std::move(*this);
  }

  Finding finding;          // Its rule, rank and saving of time are filled in afterwards.
  std::optional<Edit> fix;  // What the fix would change, if that can be told.
};

using Verdict = std::variant<Clean, NotChecked, Diagnosis>;

struct Subject {
  const LinkedRank& rank;
  const RankReport& figures;  // Still without its critical path and roofline.
  const Thresholds& thresholds;
};

struct JobSubject {
  const Job& job;
  const Report& figures;  // Of every rank, without findings.
  const Thresholds& thresholds;
};

// Ranks are given by their place among the ranks.
struct JobVerdict {
  Verdict verdict;
  std::size_t worst = 0;  // The rank that the finding names.
  // The ranks that would keep the pace of the others after the fix.
  std::set<std::size_t> late_ranks;
  // The rules that see the same lost time on single ranks, and would give the wrong advice for it.
  std::vector<std::string_view> explains;
};

// Which events a viewer should show for a finding.
enum class PointsAt : std::uint8_t {
  fix,  // Those that its fix would shorten.
  collectives,
  compiles,  // Those with one of Rule::compile_actions.
  memory,    // The curve of the device in its evidence.
};

struct Rule {
  std::string_view name;
  // A check need not look for these: judge() holds its verdict against what the trace lacks.
  std::vector<Need> needs;
  std::vector<Threshold> thresholds;

  // If this is given and false, the rule is clean whatever evidence the rank lacks.
  bool (*applies)(const LinkedRank& rank) = nullptr;
  // A rule judges each rank by itself, or all ranks together, or both.
  Verdict (*check)(const Subject& subject) = nullptr;
  JobVerdict (*check_job)(const JobSubject& subject) = nullptr;
  // Adds to a rank's finding with a fix what is known only once the ranks have been matched.
  void (*amend)(const RankReport& rank, Finding& finding) = nullptr;

  PointsAt points_at = PointsAt::fix;
  std::vector<trace::CompileAction> compile_actions;
  bool is_never_minor = false;  // Its finding is shown in full, however little it would save.
  // It sees time that is lost for any reason, so a rule that knows the reason speaks for it.
  bool is_general = false;
  Lever lever = Lever::method;
};

// The rule's verdict on one rank. This is the one place that keeps a rule from being clean about
// what was not read, and from promising time that the trace cannot vouch for.
Verdict judge(const Rule& rule, const Subject& subject, const MissingEvidence& missing);

std::span<const Rule> all_rules();
// Null for a name that this version does not know, as a saved report may have.
const Rule* find_rule(std::string_view name);

// Of two fixes that give about the same time back, the plan prefers the earlier.
#define STEPSCOPE_RULES(ROW)       \
  ROW(hang_rule)                   \
  ROW(straggler_rule)              \
  ROW(slow_link_rule)              \
  ROW(pipeline_bubble_rule)        \
  ROW(redundant_all_reduce_rule)   \
  ROW(checkpoint_stall_rule)       \
  ROW(evaluation_share_rule)       \
  ROW(garbage_collection_rule)     \
  ROW(gil_contention_rule)         \
  ROW(debug_mode_rule)             \
  ROW(cpu_starved_rule)            \
  ROW(gpu_throttled_rule)          \
  ROW(loader_head_of_line_rule)    \
  ROW(input_bound_rule)            \
  ROW(recompile_limit_rule)        \
  ROW(recompile_rule)              \
  ROW(graph_break_rule)            \
  ROW(uneven_ranks_rule)           \
  ROW(slowdown_rule)               \
  ROW(elementwise_indexing_rule)   \
  ROW(unused_graph_rule)           \
  ROW(padding_rule)                \
  ROW(unfused_attention_rule)      \
  ROW(float64_rule)                \
  ROW(layout_conversion_rule)      \
  ROW(fp32_matmul_rule)            \
  ROW(misaligned_matmul_rule)      \
  ROW(mixed_precision_unused_rule) \
  ROW(allocator_churn_rule)        \
  ROW(extra_device_copy_rule)      \
  ROW(pageable_copy_rule)          \
  ROW(exposed_copy_rule)           \
  ROW(host_sync_rule)              \
  ROW(per_tensor_optimizer_rule)   \
  ROW(zero_grad_fill_rule)         \
  ROW(conv_bias_before_norm_rule)  \
  ROW(exposed_communication_rule)  \
  ROW(unfused_elementwise_rule)    \
  ROW(costly_operator_rule)        \
  ROW(host_code_rule)              \
  ROW(launch_bound_rule)           \
  ROW(small_batch_rule)            \
  ROW(slow_startup_rule)           \
  ROW(slow_step_rule)              \
  ROW(miscounted_steps_rule)       \
  ROW(memory_peak_rule)            \
  ROW(memory_leak_rule)            \
  ROW(memory_fragmentation_rule)

#define STEPSCOPE_DECLARE_RULE(describe) Rule describe();
STEPSCOPE_RULES(STEPSCOPE_DECLARE_RULE)
#undef STEPSCOPE_DECLARE_RULE

}  // namespace stepscope::analyzer
