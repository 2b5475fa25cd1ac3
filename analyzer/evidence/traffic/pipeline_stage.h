// What one rank shows of its part in a pipeline.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

// Times and counts are those of a mean step after warm-up.
struct PipelineStage {
  enum class Style : std::uint8_t { own, pytorch, megatron, deepspeed };

  double step_ns = 0;
  double work_ns = 0;           // On its micro-batches, forward and backward.
  double waiting_ns = 0;        // For its neighbours.
  double idle_ns = 0;           // That, and in the collectives between two steps.
  double communication_ns = 0;  // All that is exposed.
  // From its first forward work to its first backward pass. It is shorter in each later stage.
  double turnaround_ns = 0;
  // What one more pass would add to the work, if the same batch were cut finer.
  double pass_cost_ns = 0;
  bool sends_on = false;  // Between a forward pass and its backward pass, as all but the last do.
  bool runs_one_at_a_time = false;  // Each backward pass comes right after its forward one.
  // On a CPU, how many ranks like it would leave no core for the transfers.
  std::optional<double> ranks_to_fill_cores;
  bool knows_shapes = false;
  std::int64_t passes = 0;  // One for each micro-batch and each of the rank's parts of the model.
  std::int64_t micro_batches = 0;
  std::int64_t stages = 0;  // How many ranks a micro-batch goes through. 0 if it does not tell.
  Style style = Style::own;
  std::string location;  // Of its longest wait.
};

// Null if it is no stage, or if the trace lacks its work.
std::shared_ptr<const PipelineStage> describe_stage(const LinkedRank& rank);

struct Job;

// A profiler may not tell with whom a send was. A job without a shape is then one pipeline if each
// of its ranks holds a stage of its own.
void infer_shape_from_stages(Job& job);

// Whether any of its collectives may be a send or a receive. This is cheap to tell.
bool may_have_pairs(const LinkedRank& rank);

}  // namespace stepscope::analyzer
