#include <array>

#include "samples/faults/fault.h"

namespace samples::faults {

std::span<const Fault> all_faults() {
  static constexpr std::array faults{
      Fault{.rule = "straggler", .train = straggler},
      Fault{.rule = "loader-head-of-line", .train = loader_head_of_line, .steps = 200},
      Fault{.rule = "input-bound", .train = input_bound, .steps = 50},
      Fault{.rule = "recompile-limit", .train = recompile_limit, .steps = 50},
      Fault{.rule = "recompile", .train = recompile},
      Fault{.rule = "graph-break", .train = graph_break},
      Fault{
          .rule = "elementwise-indexing", .train = elementwise_indexing, .steps = 1000, .batch = 8},
      Fault{
          .rule = "per-tensor-optimizer", .train = per_tensor_optimizer, .steps = 500, .batch = 8},
      Fault{.rule = "zero-grad-fill", .train = zero_grad_fill, .steps = 2000, .batch = 4},
      Fault{.rule = "conv-bias-before-norm", .train = conv_bias_before_norm, .steps = 300},
      Fault{.rule = "slow-step", .train = slow_step},
      Fault{.rule = "miscounted-steps", .train = miscounted_steps},
      Fault{.rule = "memory-leak", .train = memory_leak, .batch = 256},
      Fault{.rule = "memory-fragmentation", .train = memory_fragmentation, .steps = 24},
  };
  return faults;
}

}  // namespace samples::faults
