#include "analyzer/plan/fix_order.h"

#include <algorithm>
#include <map>

namespace stepscope::analyzer {
namespace {

using TimeWith = std::function<std::int64_t(const FixSet&)>;

// The table of rules lists the simpler of two cures for one thing first, and that is worth some of
// the gain.
constexpr double nearly_as_good = 0.75;
// Once less than this part of the time is left to gain, the order no longer matters.
constexpr std::int64_t trivial_fraction = 500;

FixSet first_of(const FixOrder& order, std::size_t count) {
  return {order.begin(), order.begin() + static_cast<std::ptrdiff_t>(count)};
}

FixOrder best_first(FixSet left, const TimeWith& time_with) {
  const std::int64_t trivial_ns = time_with({}) / trivial_fraction;
  const std::int64_t least_ns = time_with(left);
  FixOrder order;
  FixSet made;
  while (left.size() > 1 && time_with(made) - least_ns > trivial_ns) {
    std::map<std::size_t, std::int64_t> gains_ns;
    std::int64_t best_ns = 0;
    for (const std::size_t fix : left) {
      FixSet more = made;
      more.insert(fix);
      best_ns = std::max(
          best_ns, gains_ns[fix] = std::max<std::int64_t>(time_with(made) - time_with(more), 0));
    }
    const auto best =
        std::ranges::find(gains_ns, best_ns, [](const auto& gain) { return gain.second; });
    const auto next = std::find_if(gains_ns.begin(), best, [&](const auto& gain) {
      if (static_cast<double>(gain.second) < nearly_as_good * static_cast<double>(best_ns))
        return false;
      FixSet both = made;
      both.insert({gain.first, best->first});
      const std::int64_t left_for_best_ns = time_with(made) - gain.second - time_with(both);
      return 2 * left_for_best_ns < best_ns;
    });
    order.push_back(next->first);
    made.insert(left.extract(next->first));
  }
  order.insert(order.end(), left.begin(), left.end());
  return order;
}

// Small fixes that came before a large one by chance go behind it. Those that it needs stay.
void join_partners(FixOrder& order, const TimeWith& time_with) {
  const std::int64_t trivial_ns = time_with({}) / trivial_fraction;
  const auto gain_ns = [&](std::size_t at) {
    return time_with(first_of(order, at)) - time_with(first_of(order, at + 1));
  };
  for (std::size_t next = 1; next < order.size(); ++next) {
    std::size_t large = next;
    for (std::size_t at = large; at-- > 0;) {
      const std::int64_t large_ns = gain_ns(large);
      if (large_ns <= trivial_ns || 2 * gain_ns(at) >= large_ns) continue;
      FixSet without = first_of(order, large + 1);
      without.erase(order[at]);
      const std::int64_t loss_ns = time_with(without) - time_with(first_of(order, large + 1));
      if (loss_ns > std::max<std::int64_t>(gain_ns(at), 0) + large_ns / 10) continue;
      const auto place = [&](std::size_t index) {
        return order.begin() + static_cast<std::ptrdiff_t>(index);
      };
      std::rotate(place(at), place(at + 1), place(large + 1));
      --large;
    }
  }
}

}  // namespace

FixOrder order_fixes(FixSet fixes, const TimeWith& time_with) {
  FixOrder order = best_first(std::move(fixes), time_with);
  join_partners(order, time_with);
  return order;
}

}  // namespace stepscope::analyzer
