#include "analyzer/metrics/steps/step_norms.h"

#include <algorithm>
#include <tuple>

namespace stepscope::analyzer {
namespace {

std::optional<StepNorms::Norm> norm_of(const LinkedRank& rank, std::span<const trace::Step> steps,
                                       std::span<const std::int64_t> costs_ns, bool in_detail) {
  std::vector<std::size_t> alike;
  std::vector<std::int64_t> alike_ns;
  alike.reserve(steps.size());
  alike_ns.reserve(steps.size());
  for (std::size_t at = 0; at < steps.size(); ++at) {
    if (steps[at].has_stored_detail() != in_detail ||
        rank.facts_of(steps[at]).state == StepState::rare)
      continue;
    alike.push_back(at);
    alike_ns.push_back(costs_ns[at]);
  }
  if (alike.empty()) return std::nullopt;
  const Spread spread{std::move(alike_ns)};
  const std::size_t usual = std::ranges::min(alike, {}, [&](std::size_t at) {
    const std::int64_t distance_ns = std::abs(costs_ns[at] - spread.median);
    return std::tuple{distance_ns > spread.median / 2, rank.facts_of(steps[at]).detail,
                      distance_ns};
  });
  return StepNorms::Norm{spread, {rank, steps[usual]}};
}

}  // namespace

StepNorms::StepNorms(const LinkedRank& rank, std::span<const trace::Step> steps,
                     std::span<const std::int64_t> costs_ns)
    : detailed_{norm_of(rank, steps, costs_ns, true)},
      summarized_{norm_of(rank, steps, costs_ns, false)} {
  if (summarized_ && detailed_ && detailed_->usual.step.has_detail)
    summarized_->usual.borrow_ranges(rank, detailed_->usual.step);
}

const StepNorms::Norm& StepNorms::of(const trace::Step& step) const {
  const bool takes_detailed = detailed_ && (step.has_stored_detail() || !summarized_);
  return (takes_detailed ? detailed_ : summarized_).value();
}

}  // namespace stepscope::analyzer
