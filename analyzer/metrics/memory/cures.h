// The known ways to lower a peak. Each edits a step as its fix would change it.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "analyzer/metrics/memory/memory_step.h"

namespace stepscope::analyzer {

// A failure shows only the least that the step needs, so a cure must leave this much room.
constexpr double margin_after_failure = 1.1;

struct Patient {
  const LinkedRank& rank;
  const MemoryUse& use;
};

// The option has no figures of memory yet. Nothing if the cure does not apply to this job, and then
// the step may be left half edited.
using Cure = std::optional<MemoryOption>(const Patient& patient, MemoryStep& step);

// These leave the results as they are, and take no time.
Cure keep_no_graph;
Cure clear_gradients_early;
Cure fuse_optimizer;
Cure keep_gradients_in_buckets;
Cure fuse_loss;
Cure fuse_attention;
// These cost time or precision.
Cure shard_optimizer;
Cure use_16_bits;
Cure checkpoint_activations;
Cure quantize_optimizer;
Cure quantize_weights;
Cure halve_batch;

// The line, or else the module, that has made most bytes of these.
std::string main_location(const LinkedRank& rank, std::span<Tensor* const> tensors);
// The most that these hold at once, for people.
std::string held_by(const MemoryStep& step, std::span<Tensor* const> tensors);
// How long the work of that stretch takes. Nothing for a source that shows only memory.
std::optional<std::int64_t> work_ns(const LinkedRank& rank, const MemoryStep& step,
                                    const Stretch& stretch);

inline bool speaks_pytorch(const LinkedRank& rank) {
  return rank.events.facts.framework == trace::Framework::pytorch;
}

std::vector<Tensor*> select(MemoryStep& step, auto&& test) {
  std::vector<Tensor*> chosen;
  for (Tensor& tensor : step.tensors) {
    if (tensor.bytes > 0 && test(tensor)) chosen.push_back(&tensor);
  }
  return chosen;
}

// Fills in the options, and what would fit the device.
void advise_on_memory(const LinkedRank& rank, MemoryUse& use);

}  // namespace stepscope::analyzer
