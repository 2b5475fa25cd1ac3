// A fault is a function in a file of its own, its declaration below, and a row in table.cpp.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "samples/common/options.h"
#include "samples/common/progress.h"

namespace samples::faults {

struct Run {
  const Options& options;
  bool fixed;  // Whether to run the cure, which differs from the fault in that one thing.
};

struct Fault {
  std::string_view rule;  // The one that finds it.
  // Sets up, and then trains for `options.steps` steps under the Progress that it returns.
  Progress (*train)(const Run& run);
  // The defaults, with which it takes a second or two.
  std::int64_t steps = 40;
  std::int64_t batch = 64;
};

std::span<const Fault> all_faults();

Progress conv_bias_before_norm(const Run& run);
Progress elementwise_indexing(const Run& run);
Progress graph_break(const Run& run);
Progress input_bound(const Run& run);
Progress loader_head_of_line(const Run& run);
Progress memory_fragmentation(const Run& run);
Progress memory_leak(const Run& run);
Progress miscounted_steps(const Run& run);
Progress per_tensor_optimizer(const Run& run);
Progress recompile(const Run& run);
Progress recompile_limit(const Run& run);
Progress slow_step(const Run& run);
Progress straggler(const Run& run);
Progress zero_grad_fill(const Run& run);

}  // namespace samples::faults
