#include "compare/overheads.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyzer/metrics/steps/overhead.h"
#include "outline/outline.h"

namespace stepscope::analyzer {

std::string overhead_mismatch(const Report& base, const Report& run) {
  // The estimates are low, so the true difference is a few times this.
  constexpr double notable_share = 0.01;
  const RankReport* before = outline::featured_rank(base);
  const RankReport* now = outline::featured_rank(run);
  if (before == nullptr || now == nullptr || !before->step_times || !now->step_times) return {};
  const std::optional<Overhead> was = overhead_of(*before);
  const std::optional<Overhead> is = overhead_of(*now);
  if (!was || !is || (was->has_own_times && is->has_own_times)) return {};
  const double difference = std::abs(is->share_in_step_times - was->share_in_step_times);
  if (difference < notable_share) return {};
  if (was->has_own_times == is->has_own_times) {
    // Both were recorded alike, and a step of another length gives the same cost another share.
    const auto before_ns = static_cast<double>(before->step_times->median_ns);
    const auto now_ns = static_cast<double>(now->step_times->median_ns);
    const double added_ns =
        std::abs(now_ns * is->share_in_step_times / (1 + is->share_in_step_times) -
                 before_ns * was->share_in_step_times / (1 + was->share_in_step_times));
    if (added_ns < std::max(2 * notable_share * before_ns, std::abs(now_ns - before_ns) / 2))
      return {};
  }
  return fmt::format("the overhead in the step times was {:.1f}% and is {:.1f}%",
                     100 * was->share_in_step_times, 100 * is->share_in_step_times);
}

}  // namespace stepscope::analyzer
