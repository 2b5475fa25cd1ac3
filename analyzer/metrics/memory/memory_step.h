// One step's use of a device, in a form that a cure can edit.
//
// A step is a list of tensors, each with a size and a life. Time counts in ticks, one for each
// memory event, since only their order decides a peak. A cure shrinks tensors, shortens their lives
// or adds some, and the levels are then summed anew. So a peak that moves elsewhere is seen, and
// cures can follow one another. Tensors are in order of their making. Tick 0 is all time before the
// step, and `end()` all time after it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "analyzer/metrics/memory/memory_holders.h"
#include "dialects/pytorch/memory_names.h"

namespace stepscope::analyzer {

using pytorch::Trait;
using Tick = std::size_t;

// For a figure of the report.
inline std::int64_t whole(double number) { return std::llround(std::clamp(number, 0.0, 0x1p62)); }

enum class Pass : std::uint8_t { none, forward, backward, update };

// Tensors of one size that a fused kernel would never make.
enum class Family : std::uint8_t { none, logits, scores };

struct Tensor {
  bool is_live_at(Tick tick) const { return made <= tick && tick < freed; }

  double bytes = 0;
  Tick made = 0;
  Tick freed = 0;
  trace::Category category = trace::Category::unknown;
  Maker maker;
  std::string_view module;
  pytorch::Traits traits;  // Of the operators that made it.
  Family family = Family::none;
  bool is_per_sample = false;  // It grows with the batch.
};

// The ticks from `first` up to `end`.
struct Stretch {
  Tick first = 0;
  Tick end = 0;
};

struct MemoryStep {
  Tick end() const { return passes.size() - 1; }
  Pass pass_of(const Tensor& tensor) const { return passes[tensor.made]; }
  std::vector<Stretch> stretches_of(Pass pass) const;
  bool has(Pass pass) const { return !stretches_of(pass).empty(); }
  // Those that a stretch made, without batches and gathered weights, which come at any time.
  std::vector<Tensor*> made_in(const Stretch& stretch);

  // By tick, what the tensors that pass the test come to.
  std::vector<double> levels(auto&& counts) const {
    std::vector<double> sums(passes.size());
    for (const Tensor& tensor : tensors) {
      if (tensor.freed <= tensor.made || !counts(tensor)) continue;
      sums[tensor.made] += tensor.bytes;
      sums[tensor.freed] -= tensor.bytes;
    }
    for (Tick tick = 1; tick < sums.size(); ++tick) sums[tick] += sums[tick - 1];
    sums.pop_back();
    return sums;
  }
  std::vector<double> levels() const;
  double peak() const;
  double peak_of(trace::Category category) const;

  void add(const std::vector<Tensor>& more);
  void scale_batch(double factor);
  // By what the batch can be multiplied before the peak passes that. 0 if no batch is small enough,
  // and nothing if the peak does not depend on it.
  std::optional<double> batch_factor(double limit_bytes) const;

  std::vector<Tensor> tensors;
  std::vector<Pass> passes;  // By tick, with `end()`.
  Interval time;
  std::size_t first_event = 0;                             // That of tick 1.
  pytorch::Traits traits;                                  // Of its ranges.
  trace::Precision precision = trace::Precision::unknown;  // Of most of its products.
  std::optional<std::int64_t> batch;
  double logits_bytes = 0;  // Of a language model with its vocabulary, whether or not it made them.
  bool is_cut_short = false;  // A request failed, so the rest of the step is an estimate.
  bool is_on_host = false;
};

// The step that stands for the device's peak, as it would be in the steady state. Nothing if the
// trace shows no blocks.
std::optional<MemoryStep> fullest_step(const LinkedRank& rank, const MemoryUse& use);

// Finds the families, and what grows with the batch.
void label_tensors(MemoryStep& step);
// Adds what the trace does not show of a step that failed. `limit_bytes` is what would fit.
void complete_step(MemoryStep& step, double limit_bytes);
// Finds the optimizer's state where it is older than the trace, and makes it old where it is new.
void settle_state(MemoryStep& step);

// The layers of a forward pass that make the same tensors again and again. May be empty.
std::vector<Stretch> repeated_layers(MemoryStep& step, const Stretch& forward);

}  // namespace stepscope::analyzer
