#include "trace/sampling/step_sample.h"

#include <algorithm>
#include <vector>

namespace stepscope::trace {
namespace {

// A trace is long if it has that many events in that many steps, or the most in any number.
constexpr std::int64_t many_events = 250'000;
constexpr std::size_t many_steps = 10'000;
constexpr std::int64_t most_events = 16'000'000;

constexpr std::size_t smallest_sample = 64;
constexpr std::size_t largest_sample = 2000;
constexpr std::size_t spread_runs = 8;
constexpr std::size_t slowest_steps = 8;

struct Candidate {
  std::int64_t number;
  std::int64_t duration_ns;
};

// Those with detail on any rank, in order, each as long as on its slowest.
std::vector<Candidate> candidates_of(std::span<const Step> steps) {
  std::vector<Candidate> all;
  for (const Step& step : steps) {
    if (step.has_detail) all.push_back({step.number, step.duration_ns});
  }
  std::ranges::sort(
      all, {}, [](const Candidate& each) { return std::pair{each.number, -each.duration_ns}; });
  const auto repeats = std::ranges::unique(all, {}, &Candidate::number);
  all.erase(repeats.begin(), repeats.end());
  return all;
}

// Runs, not single steps, since rules look at how one step follows another.
std::set<std::int64_t> sample_of(std::vector<Candidate> all, std::size_t size,
                                 std::optional<std::int64_t> focus) {
  std::set<std::int64_t> numbers;
  const auto take = [&](std::size_t first, std::size_t count) {
    for (std::size_t at = first; at < std::min(first + count, all.size()); ++at)
      numbers.insert(all[at].number);
  };
  if (all.size() <= size) {
    take(0, all.size());
    return numbers;
  }
  take(0, size / 4);
  take(all.size() - size / 4, size / 4);
  for (std::size_t run = 1; run <= spread_runs; ++run)
    take(all.size() * run / (spread_runs + 1), size / 2 / spread_runs);
  if (focus) {
    const std::size_t at =
        std::ranges::lower_bound(all, *focus, {}, &Candidate::number) - all.begin();
    take(at - std::min(at, size / 8), size / 4);
  }
  std::ranges::nth_element(all, all.begin() + slowest_steps, std::greater{},
                           &Candidate::duration_ns);
  take(0, slowest_steps);
  return numbers;
}

}  // namespace

std::optional<std::set<std::int64_t>> choose_steps(std::span<const Step> steps,
                                                   std::int64_t event_count,
                                                   const Selection& selection) {
  if (selection.extent == Selection::Extent::all) return std::nullopt;
  std::vector<Candidate> all = candidates_of(steps);
  const std::size_t detailed = all.size();
  std::erase_if(all, [&](const Candidate& each) { return !selection.steps.contains(each.number); });
  if (selection.extent == Selection::Extent::excerpt) return sample_of(all, all.size(), {});

  const auto is_long = [&](std::size_t count) {
    const auto events = static_cast<std::int64_t>(1.0L * event_count * count / detailed);
    return (count > many_steps && events > many_events) || events > most_events;
  };
  if (detailed <= smallest_sample || !is_long(detailed)) return std::nullopt;
  if (!is_long(all.size())) return sample_of(all, all.size(), {});
  const auto size = static_cast<std::size_t>(many_events * detailed / event_count);
  return sample_of(std::move(all), std::clamp(size, smallest_sample, largest_sample),
                   selection.focus);
}

}  // namespace stepscope::trace
