// Finds the share of steps whose detail an overhead budget pays for.
//
// Detail is priced by counting its events, which no noise disturbs. Each window is also timed
// beside the steps before it, and that overrules the price once it clearly tells another story, as
// on a GPU, whose tracer has no known price and whose work may hide the host's.
//
// An account makes the budget a bound. Time pays into it, and each step with detail draws on it.
// The first steps of a run always have detail, so a run begins in debt, and gets no further window
// until it has paid that off.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "trace/model/events.h"

namespace stepscope::recorder {

// What recording costs a job, in nanoseconds. They err on the dear side.
struct Prices {
  double event = 0;
  double summary = 0;  // Of a step.
};

class OverheadGovernor {
 public:
  explicit OverheadGovernor(double budget) : budget_{budget} {}

  // Those of one process, in order, each with the number of events in its detail.
  void see(const trace::Step& step, std::int64_t events, const Prices& prices);
  // The same steps later, with `gpu_done_ns`. From then on windows are timed by these.
  void see_gpu_time(const trace::Step& step);
  // For the steps to come. It is 0 only for a budget of 0.
  double share();
  // Whether the account can pay for detail in so much more of the job's time.
  bool can_afford(std::int64_t time_ns) const;

 private:
  // Times each window against the steps before it.
  class Timing {
   public:
    void add(std::int64_t step_ns, bool has_detail);
    // The cost nearest to `priced` that the times allow. Both are parts of a step without detail.
    double correct(double priced) const;

   private:
    std::deque<std::int64_t> without_ns_;
    std::deque<std::int64_t> with_ns_;
    // For each step of the latest windows.
    std::deque<double> costs_;
    std::deque<double> waking_costs_;
    std::deque<double> resting_costs_;
  };

  struct PricedStep {
    double detail_ns;
    double own_ns;  // What it would have taken without.
  };

  double priced_cost() const;
  // The part of the job's time that the summaries leave of the budget.
  double room() const;

  double budget_;
  double summary_ns_ = 0;
  std::int64_t steps_ = 0;
  double mean_step_ns_ = 0;
  std::deque<PricedStep> priced_steps_;
  Timing timing_;
  std::optional<std::int64_t> latest_done_ns_;
  // As parts of a step without detail, at the latest call of share().
  double priced_ = 0;
  double cost_ = 0;
  double credit_ns_ = 0;
  bool is_saving_up_ = true;
};

}  // namespace stepscope::recorder
