#pragma once

namespace stepscope::analyzer {

// Where each rule begins to fire.
struct Thresholds {
  double straggler_share = 0.1;       // Of a step, by which the rank is later than the others.
  double straggler_step_share = 0.8;  // Of the steps, in which it is that late.
  double exposed_communication_share = 0.1;  // Of the step.
  // Of kernel time.
  double fp32_matmul_share = 0.02;
  double misaligned_matmul_share = 0.01;
  double mixed_precision_share = 0.2;
  // Of the time of the steps.
  double allocator_churn_share = 0.01;  // Less will do if it recurs.
  double extra_device_copy_share = 0.005;
  double pageable_copy_share = 0.01;
  double pageable_copy_bytes = 1 << 20;  // In a step. Either will do.
  double host_sync_share = 0.01;
  double launch_bound_share = 0.1;

  double slow_step_ratio = 2;     // To the median step.
  double slow_step_share = 0.05;  // Of all step time, that the slow steps take beyond the median.
  double slow_step_stall_ratio = 8;  // To the median step. Such a step counts whatever its share.
  // A busy machine can hold up a step for this long, so less counts only if the work differed.
  double slow_step_hiccup_seconds = 0.05;
  double miscounted_steps_share = 0.75;  // Of the steps, that are out of step with the loop.

  int optimizer_loop_tensors = 8;      // That one update goes through.
  double optimizer_loop_share = 0.05;  // Of step time, for a loop over fewer.
  int indexing_repeats = 10;
  double input_bound_share = 0.1;    // Of step time.
  double head_of_line_share = 0.05;  // Of step time.
  int most_recompiles = 2;           // Of one function.

  double leak_bytes_per_step = 1024;
  double leak_share = 0.01;  // Of the peak, that a thousand steps would add.
  // What is reserved beyond the peak in use must reach all three.
  double fragmentation_bytes = 64 << 20;
  double fragmentation_share = 0.35;         // Of what is reserved.
  double fragmentation_device_share = 0.02;  // Of the device's memory, where that is known.
};

}  // namespace stepscope::analyzer
