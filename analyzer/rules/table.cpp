#include <array>

#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

std::span<const Rule> all_rules() {
  static constexpr std::array rules{
      // No rank alone shows it. See job_rules.h.
      Rule{"straggler", [](const Subject&) -> Verdict { return Clean{}; }, false},
      Rule{"loader-head-of-line", check_loader_head_of_line},
      Rule{"input-bound", check_input_bound, false},
      Rule{"recompile-limit", check_recompile_limit, false},
      Rule{"recompile", check_recompile, false},
      Rule{"graph-break", check_graph_break, false},
      Rule{"elementwise-indexing", check_elementwise_indexing},
      Rule{"fp32-matmul", check_fp32_matmul},
      Rule{"misaligned-matmul", check_misaligned_matmul},
      Rule{"mixed-precision-unused", check_mixed_precision_unused},
      Rule{"allocator-churn", check_allocator_churn},
      Rule{"extra-device-copy", check_extra_device_copy},
      Rule{"pageable-copy", check_pageable_copy},
      Rule{"host-sync", check_host_sync},
      Rule{"per-tensor-optimizer", check_per_tensor_optimizer},
      Rule{"zero-grad-fill", check_zero_grad_fill},
      Rule{"conv-bias-before-norm", check_conv_bias_before_norm},
      Rule{"exposed-communication", check_exposed_communication},
      Rule{"launch-bound", check_launch_bound},
      Rule{"slow-step", check_slow_step, false},
      Rule{"miscounted-steps", check_miscounted_steps},
      Rule{"memory-leak", check_memory_leak, false},
      Rule{"memory-fragmentation", check_memory_fragmentation},
  };
  return rules;
}

}  // namespace stepscope::analyzer
