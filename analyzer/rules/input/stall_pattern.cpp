#include "analyzer/rules/input/stall_pattern.h"

#include <algorithm>
#include <map>

#include "base/statistics.h"

namespace stepscope::analyzer {
namespace {

// A stall is so many times as long as the usual request, and as those of its burst.
constexpr std::int64_t stall_ratio = 5;
constexpr std::size_t shortest_burst = 2;

using StepDurations = std::span<const std::int64_t>;

// Rounds have one length, so the longest distance between neighbouring stalls would recur.
bool come_at_random(std::span<const std::size_t> places) {
  if (places.size() < 3) return false;
  std::size_t longest = 0;
  for (std::size_t at = 1; at < places.size(); ++at) {
    longest = std::max(longest, places[at] - places[at - 1]);
  }
  return std::ranges::count_if(places, [&](std::size_t place) {
           return std::ranges::binary_search(places, place + longest);
         }) < 2;
}

// Slow batches are rare. Workers that are always busy are late in turn, or in round after round.
bool look_saturated(StepDurations waits_ns, std::span<const std::size_t> places,
                    std::int64_t use_ns) {
  const auto late =
      std::ranges::count_if(waits_ns, [&](std::int64_t ns) { return 2 * ns > use_ns; });
  std::size_t in_rhythm = 0;
  for (std::size_t at = 2; at < places.size(); ++at)
    in_rhythm += places[at] - places[at - 1] == places[at - 1] - places[at - 2];
  return 4 * late > std::ssize(waits_ns) || 3 * in_rhythm > places.size();
}

// Batches are dealt to W workers in turn. Those that arrived during the stall are handed over at
// once, and the others must still be fetched from their worker. So a burst of W - 1 at once, one
// fetched and W - 1 at once shows that the other workers got two rounds ahead. Gives W, or 0.
std::size_t workers_that_ran_ahead(StepDurations burst_ns, std::int64_t usual_ns) {
  const auto is_at_once = [&](std::int64_t ns) { return ns * stall_ratio < usual_ns; };
  const auto fetched = std::ranges::find_if_not(burst_ns, is_at_once);
  if (fetched == burst_ns.begin() || fetched == burst_ns.end()) return 0;
  const auto others = fetched - burst_ns.begin();
  const auto second_round = std::find_if_not(fetched + 1, burst_ns.end(), is_at_once) - fetched - 1;
  return second_round == others ? others + 1 : 0;
}

bool others_run_ahead(StepDurations waits_ns, std::span<const std::size_t> places,
                      std::int64_t usual_ns) {
  std::map<std::size_t, std::size_t> votes;
  for (std::size_t at = 0; at < places.size(); ++at) {
    const std::size_t end = at + 1 < places.size() ? places[at + 1] : waits_ns.size();
    ++votes[workers_that_ran_ahead(waits_ns.first(end).subspan(places[at] + 1), usual_ns)];
  }
  votes.erase(0);
  return std::ranges::any_of(
      votes, [&](const auto& vote) { return vote.second >= 2 && 2 * vote.second > places.size(); });
}

}  // namespace

StallPattern read_stall_pattern(const LoaderUse& loader) {
  std::vector<std::int64_t> waits_ns(loader.requests.size());
  std::ranges::transform(loader.requests, waits_ns.begin(),
                         [](const BatchRequest& request) { return request.time.duration_ns(); });
  const std::int64_t usual_ns = lower_median(waits_ns);

  StallPattern pattern;
  std::vector<std::size_t> places;
  for (std::size_t at = 0; at < waits_ns.size(); ++at) {
    const std::int64_t wait_ns = waits_ns[at];
    const bool is_long = wait_ns > stall_ratio * usual_ns && 2 * wait_ns > loader.use_ns();
    if (!is_long || loader.requests[at].makes_it) continue;
    const StepDurations later = StepDurations{waits_ns}.subspan(at + 1);
    const auto is_quick = [&](std::int64_t ns) { return ns * stall_ratio < wait_ns; };
    if (!std::ranges::all_of(later | std::views::take(shortest_burst), is_quick)) continue;
    places.push_back(at);
    pattern.stalls.push_back(loader.requests[at].time);
  }
  pattern.tells_of_slow_batches =
      (come_at_random(places) && !look_saturated(waits_ns, places, loader.use_ns())) ||
      others_run_ahead(waits_ns, places, usual_ns);
  return pattern;
}

}  // namespace stepscope::analyzer
