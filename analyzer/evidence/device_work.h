// The arithmetic of the steps after warm-up, in one form for a GPU and a CPU.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "analyzer/evidence/needs.h"
#include "analyzer/link/linked_rank.h"
#include "analyzer/replay/edit.h"
#include "dialects/work_kinds.h"

namespace stepscope::analyzer {

// A kernel or a copy within the GPU. On a CPU, an operator that does its work itself.
struct Task {
  std::int64_t ns = 0;
  SpanIndex op = no_span;  // A kernel may have none.
  GpuIndex kernel = no_gpu_event;
  WorkKind kind = WorkKind::other;
};

using Tasks = std::span<const Task>;

std::int64_t time_of(Tasks tasks);

class DeviceWork {
 public:
  // Those of a rule that reads this. judge() asks a GPU for the kernels and a CPU for the
  // operators.
  static std::vector<Need> needs() { return {Need::detail, Need::kernels, Need::operators}; }

  explicit DeviceWork(const LinkedRank& linked);

  // The span that a finding's location should come from. May be no_span.
  SpanIndex issuer(const Task& task) const;
  Phase phase(const Task& task) const { return rank.attribution.of(issuer(task)).phase; }
  // Empty without an operator.
  std::string_view operator_name(const Task& task) const;
  // The task's operator or the nearest around it whose name passes the test, or no_span.
  SpanIndex called_by(const Task& task, bool (*test)(std::string_view)) const;
  // Those with the FLOPs and bytes that the task counts under, or else its operator's.
  trace::ArgumentsId arguments(const Task& task) const;
  bool is_float64(const Task& task) const;

  void scale(const Task& task, double keeps, Edit& edit) const;
  double share_of_steps(double ns) const;

  const LinkedRank& rank;
  bool is_on_gpu;
  // In the order of issue, without collectives. On a CPU only for PyTorch, whose rates are known.
  std::vector<Task> tasks;

 private:
  void add_kernels();
  void ask_operators();
  void add_operators();

  std::vector<bool> is_float64_;  // By the site of a kernel.
};

}  // namespace stepscope::analyzer
