// What kind of step each one is, so that it is held against its like.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "analyzer/link/steps/steps.h"
#include "analyzer/link/steps/updates.h"
#include "analyzer/metrics/steps/step_norms.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {

inline std::int64_t count_of(const LinkedRank& rank, const trace::Step& step, trace::Role role) {
  return std::ranges::count_if(rank.spans_in(interval_of(step)), [&](SpanIndex index) {
    return rank.site(rank.events.spans[index]).role == role;
  });
}

// A loop may train a second network in some steps only, as a GAN does its generator. Those steps
// are longer by design, so each is held against the others that train the same. A step without
// detail does not show what it trained, and counts with the kind nearest to it in cost.
class Turns {
 public:
  using Norm = StepNorms::Norm;

  Turns(const LinkedRank& rank, std::span<const trace::Step> steps, const StepNorms& norms)
      : rank_{rank}, norms_{norms} {
    const auto detailed = std::ranges::find_if(steps, &trace::Step::has_detail);
    if (detailed == steps.end()) return;
    const trace::Step& usual = norms.of(*detailed).usual.step;
    usual_updates_ = find_updates(rank, interval_of(usual));
    if (!usual.has_detail || usual_updates_.empty()) return;
    const Training usual_training = training_of(usual);

    std::map<Training, std::vector<trace::Step>> kinds;
    for (const trace::Step& step : steps) {
      if (!step.has_detail) continue;
      const Training training = training_of(step);
      if (training.adds_to(usual_training)) kinds[training].push_back(step);
    }
    for (const auto& [training, alike] : kinds) {
      if (alike.size() >= fewest_turns) add_kind(alike);
    }
  }

  const Norm& norm_of(const trace::Step& step) const {
    const Norm* nearest = &norms_.of(step);
    if (step.has_detail) {
      const auto found = kind_by_start_.find(step.start_ns);
      return found == kind_by_start_.end() ? *nearest : kinds_[found->second];
    }
    // Waits for the loader and compiles are in a summary, and are no training.
    const std::int64_t work_ns = rank_.facts_of(step).cost_ns() -
                                 std::max<std::int64_t>(step.loader_wait_ns, 0) -
                                 std::max<std::int64_t>(step.compile_ns, 0);
    if (work_ns * 2 < nearest->spread.median * 3) return *nearest;
    const auto distance = [&](const Norm& norm) {
      return share_of(std::max(work_ns, norm.spread.median), std::min(work_ns, norm.spread.median));
    };
    if (kinds_.empty()) return *nearest;
    const Norm& kind = *std::ranges::min_element(kinds_, {}, distance);
    return kind.spread.median > nearest->spread.median ? kind : *nearest;
  }

 private:
  // Further training that so many steps hold is a part of the loop.
  static constexpr std::size_t fewest_turns = 2;

  struct Training {
    std::int64_t optimizer_calls = 0;
    std::int64_t backward_passes = 0;
    // Only names, since an optimizer's first update also sets up its state.
    std::set<trace::TextId> other_optimizers;

    bool adds_to(const Training& usual) const {
      return optimizer_calls > usual.optimizer_calls || backward_passes > usual.backward_passes ||
             !other_optimizers.empty();
    }
    auto operator<=>(const Training&) const = default;
  };

  Training training_of(const trace::Step& step) const {
    Training training{.optimizer_calls = count_of(rank_, step, trace::Role::optimizer_step),
                      .backward_passes = count_of(rank_, step, trace::Role::backward_pass)};
    for (const Update& update : find_updates(rank_, interval_of(step))) {
      const auto is_same = [&](const Update& usual) { return update.is_by_same_optimizer(usual); };
      if (std::ranges::none_of(usual_updates_, is_same))
        training.other_optimizers.insert(update.optimizer);
    }
    return training;
  }

  void add_kind(std::span<const trace::Step> alike) {
    for (const trace::Step& step : alike) kind_by_start_[step.start_ns] = kinds_.size();
    const std::vector<std::int64_t> costs = costs_of(rank_, alike);
    const auto median = std::ranges::find(costs, lower_median(costs));
    kinds_.push_back({Spread{costs}, {rank_, alike[median - costs.begin()]}});
  }

  const LinkedRank& rank_;
  const StepNorms& norms_;
  std::vector<Update> usual_updates_;
  std::vector<Norm> kinds_;
  std::map<std::int64_t, std::size_t> kind_by_start_;
};

}  // namespace stepscope::analyzer
