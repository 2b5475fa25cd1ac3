// Evaluation: the stretches in which a job that trains runs its model without training it.
//
// No module's call is hooked, since every step would pay for that and torch.compile would see it. A
// stretch opens with `eval()`, and ends with the last `no_grad` block or pass over a loader before
// the next `train()` or backward pass. A `no_grad` block alone can be one too. A teacher, a target
// network, a rollout and a metric look the same while they run, so a stretch is judged only once
// training has gone on, and its span is written then. A trainer's own evaluation needs no judging.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "collector/probe/python/stacks.h"

namespace stepscope::probe::python {

// Only the loop's thread calls it. Times are in the probe's ticks. Whatever reads the stack may
// leave an error of Python's set.
class EvaluationTracker {
 public:
  void see_mode(bool trains);
  void see_grad(bool is_enabled);
  void see_request(bool was_last);
  void see_backward();
  // A save, from then until now.
  void leave_out(std::uint64_t start);

  // Returns false, and must not be ended, inside another.
  bool begin_trainer(const char* name);
  void end_trainer();

  void settle();
  void finish();

  bool has_trained() const { return has_trained_; }
  // Whether the batch that the loop took last went to an evaluation.
  bool holds_batch() const;

 private:
  struct Stretch {
    std::uint64_t length() const { return end - start; }

    SharedStack stack;
    std::uint64_t start = 0;
    std::uint64_t end = 0;  // Until something shows that the model has run.
    std::uint64_t requests = 0;
    bool is_in_pieces = false;
    bool ends_with_train = false;
    bool is_of_trainer = false;
  };

  struct BlockWithoutGrad {
    std::uint64_t start = 0;
    std::uint64_t requests_before = 0;
  };

  bool is_in_trainer() const { return open_ && open_->is_of_trainer; }
  bool trains_in(std::uint64_t function) const { return training_ && training_->runs(function); }
  void announce(bool is_evaluating);
  void open(SharedStack stack, std::uint64_t start);
  void close();
  void close_block(std::uint64_t start, std::uint64_t end, std::uint64_t requests);
  bool is_evaluation(const Stretch& stretch) const;
  void judge_closed();
  void write(const Stretch& stretch) const;

  std::optional<Stretch> open_;
  std::optional<BlockWithoutGrad> without_grad_;
  bool has_trained_ = false;
  bool is_announced_ = false;
  std::uint64_t requests_ = 0;
  std::uint64_t latest_backward_ = 0;
  std::uint64_t paused_ = 0;  // Since then.
  std::uint64_t latest_pass_ = 0;
  std::uint64_t usual_pass_ = 0;  // From one backward pass to the next, less the stretches.
  // The stacks of the stretches since the latest backward pass, and since the one before.
  std::vector<std::uint64_t> recent_;
  std::vector<std::uint64_t> previous_;
  std::deque<Stretch> closed_;
  std::deque<std::pair<std::uint64_t, std::uint64_t>> saves_;
  std::vector<std::uint64_t> places_before_training_;
  SharedStack training_;  // That of a backward pass.
  std::string trainer_;   // The name of its span.
  StackCache stacks_;
};

}  // namespace stepscope::probe::python
