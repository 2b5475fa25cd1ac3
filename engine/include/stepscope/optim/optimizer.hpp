#pragma once

#include <stepscope/state_dict.hpp>

#include <cstdint>
#include <source_location>
#include <string>
#include <vector>

namespace stepscope::optim {

struct ZeroGradOptions {
  // Releases the gradients. Filling them with zeros instead costs time and memory.
  bool set_to_none = true;
};

// What all optimizers share. One of your own derives from it and overrides `update`.
class Optimizer {
 public:
  virtual ~Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  // Updates every parameter that has a gradient, and counts a step in the trace.
  void step(std::source_location where = std::source_location::current());
  // Counts a step in the trace and changes nothing, as when the gradients have overflowed.
  void skip_step(std::source_location where = std::source_location::current());
  void zero_grad(ZeroGradOptions options = {},
                 std::source_location where = std::source_location::current());

  std::vector<Tensor> parameters() const;
  double learning_rate() const { return learning_rate_; }
  void set_learning_rate(double learning_rate);

  // The state of each parameter that has been updated, by position: "0.step", "0.exp_avg".
  // The tensors share the optimizer's data. Options such as the learning rate are not state.
  StateDict state_dict() const;
  // If it throws, nothing has changed.
  void load_state_dict(const StateDict& state);

 protected:
  // Parameters that have had the same number of updates, in parallel lists.
  struct Group {
    std::int64_t step = 0;  // Counts from 1.
    std::vector<Tensor> parameters;
    std::vector<Tensor> gradients;
    std::vector<std::vector<Tensor>> state;  // One list for each state name.
  };

  // Each parameter gets one tensor of its shape for each of `state_names`, at first all zeros.
  Optimizer(std::string name, const std::vector<Tensor>& parameters, double learning_rate,
            std::vector<std::string> state_names);
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;

  // Runs without a graph.
  virtual void update(const Group& group) = 0;

  // Throws unless 0 <= value < limit.
  void expect_option_below(double limit, const char* option, double value) const;
  void expect_not_negative(const char* option, double value) const;

 private:
  struct Entry {
    Tensor parameter;
    std::int64_t steps = 0;
    std::vector<Tensor> state;  // Empty until the first update.
  };

  std::vector<Group> start_update();
  std::vector<Tensor> new_state(const Tensor& parameter) const;
  Entry read_entry(std::size_t position, StateDict& unread) const;

  std::string name_;
  std::uint64_t instance_;
  double learning_rate_ = 0;
  std::vector<std::string> state_names_;
  std::vector<Entry> entries_;
};

}  // namespace stepscope::optim
