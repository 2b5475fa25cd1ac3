#include "compare/step_time.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "analyzer/metrics/steps/overhead.h"
#include "base/statistics.h"
#include "compare/period.h"

namespace stepscope::analyzer {
namespace {

constexpr std::size_t most_blocks = 20;
constexpr std::size_t trimmed_part = 5;  // At each end.
constexpr double highest_correlation = 0.8;
constexpr double notable_stalls = 0.1;

// Of the logarithm of a step's time, so that differences are ratios.
struct Sample {
  double mean = 0;
  double variance = 0;  // Of that mean.
  double freedom = 1;
  std::int64_t steps = 0;
  double mean_ns = 0;
  double mean_of_all_ns = 0;
  double drift = 0;
  double best = 0;
};

double mean_of(const auto& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double squared(double value) { return value * value; }

Estimate estimate_of(double mean, double variance, double freedom) {
  const double reach = quantile(boost::math::students_t{freedom}, 0.975) * std::sqrt(variance);
  return {std::exp(mean), std::exp(mean - reach), std::exp(mean + reach)};
}

// The mean step of each whole cycle, so that the loop's own pattern does not count as noise.
std::vector<std::int64_t> cycle_means(std::span<const std::int64_t> costs_ns, std::size_t period) {
  std::vector<std::int64_t> means_ns;
  for (std::size_t first = 0; first + period <= costs_ns.size(); first += period)
    means_ns.push_back(std::llround(std::min(mean_of(costs_ns.subspan(first, period)), 1e18)));
  return means_ns;
}

// Each place in the cycle weighs the same, wherever in it the run ends.
double mean_of_all(std::span<const std::int64_t> costs_ns, std::size_t period) {
  double sum_ns = 0;
  for (std::size_t at = 0; at < costs_ns.size(); ++at) {
    const std::size_t alike = (costs_ns.size() - at % period + period - 1) / period;
    sum_ns += static_cast<double>(costs_ns[at]) / static_cast<double>(alike);
  }
  return sum_ns / static_cast<double>(period);
}

// Neighbouring steps are slow together, which blocks of them are far less.
std::vector<double> block_means(std::span<const std::int64_t> costs_ns) {
  const std::size_t count = std::min(costs_ns.size(), most_blocks);
  std::vector<double> means;
  means.reserve(count);
  for (std::size_t block = 0; block < count; ++block) {
    const std::size_t first = costs_ns.size() * block / count;
    const std::size_t end = costs_ns.size() * (block + 1) / count;
    means.push_back(std::log(std::max(mean_of(costs_ns.subspan(first, end - first)), 1.0)));
  }
  return means;
}

double mean_without_hiccups(std::span<const std::int64_t> costs_ns) {
  std::vector sorted(costs_ns.begin(), costs_ns.end());
  std::ranges::sort(sorted);
  return mean_of(std::span{sorted}.first(sorted.size() -
                                         std::min<std::size_t>(2, sorted.size() / trimmed_part)));
}

// By medians, so that neither stalls nor a rhythm of the loop pass for drift.
double drift_of(std::span<const std::int64_t> costs_ns) {
  const std::size_t size = costs_ns.size() / most_blocks;
  if (size < 2) return 0;
  const auto log_of = [](std::int64_t ns) {
    return std::log(std::max(static_cast<double>(ns), 1.0));
  };
  std::vector<double> medians;
  for (std::size_t block = 0; block < most_blocks; ++block) {
    const auto steps = costs_ns.subspan(block * size, size);
    medians.push_back(log_of(lower_median({steps.begin(), steps.end()})));
  }
  const double centre = mean_of(medians);
  double variance = 0;
  for (const double median : medians) variance += squared(median - centre) / (most_blocks - 1);

  std::vector<std::int64_t> jumps_ns;
  for (std::size_t at = 1; at < costs_ns.size(); ++at)
    jumps_ns.push_back(std::abs(costs_ns[at] - costs_ns[at - 1]));
  const double jump = static_cast<double>(lower_median(std::move(jumps_ns))) / std::exp(centre);
  // Twice what independent normal steps with such jumps would give a block's median.
  return std::sqrt(std::max(variance - 3.5 * squared(jump) / static_cast<double>(size), 0.0));
}

// Yuen's trimmed mean, with its variance widened for what correlation is left between blocks.
Sample sample_of(std::span<const std::int64_t> costs_ns, std::size_t period) {
  const std::vector<std::int64_t> cycles_ns = cycle_means(costs_ns, period);
  std::vector<double> blocks = block_means(cycles_ns);
  std::vector<double> sorted = blocks;
  std::ranges::sort(sorted);
  const std::size_t trimmed = blocks.size() / trimmed_part;
  const auto kept = std::span{sorted}.subspan(trimmed, sorted.size() - 2 * trimmed);
  for (double& block : blocks) block = std::clamp(block, kept.front(), kept.back());

  const double centre = mean_of(blocks);
  double squares = 0;
  double products = 0;
  for (std::size_t at = 0; at < blocks.size(); ++at) {
    squares += squared(blocks[at] - centre);
    if (at > 0) products += (blocks[at] - centre) * (blocks[at - 1] - centre);
  }
  // A short series shows less correlation than it has.
  const double seen = squares > 0 ? products / squares : 0;
  const double correlation = std::clamp(seen + (1 + 3 * seen) / static_cast<double>(blocks.size()),
                                        0.0, highest_correlation);
  const auto count = static_cast<double>(kept.size());
  return {.mean = mean_of(kept),
          .variance = squares / (count * (count - 1)) * (1 + correlation) / (1 - correlation),
          .freedom = count - 1,
          .steps = std::ssize(costs_ns),
          .mean_ns = mean_without_hiccups(cycles_ns),
          .mean_of_all_ns = mean_of_all(costs_ns, period),
          .drift = drift_of(costs_ns),
          .best = sorted.front()};
}

// Runs must be timed alike, or a slow step that recurs would count in one and be a hiccup in the
// other. So a rank that shows no period takes that of the others, and a period counts only if
// every rank has two cycles of it.
class Periods {
 public:
  explicit Periods(const Report& run, std::span<const Report> baselines = {}) {
    add(run);
    for (const Report& baseline : baselines) add(baseline);
    std::erase_if(shown_, [&](const auto& each) { return 2 * each.second > fewest_steps_; });
    for (const auto& [rank, period] : shown_) longest_ = std::max(longest_, period);
  }

  std::size_t of(const RankReport& rank) const {
    const auto own = shown_.find(&rank);
    return own == shown_.end() ? longest_ : own->second;
  }

 private:
  void add(const Report& run) {
    for (const RankReport& rank : run.ranks) {
      if (rank.step_costs_ns.size() < 2) continue;
      fewest_steps_ = std::min(fewest_steps_, rank.step_costs_ns.size());
      if (const std::size_t period = period_of(own_costs(rank)); period > 1) shown_[&rank] = period;
    }
  }

  std::map<const RankReport*, std::size_t> shown_;
  std::size_t fewest_steps_ = SIZE_MAX;
  std::size_t longest_ = 1;
};

std::optional<Sample> slowest_rank_of(const Report& run, const Periods& periods) {
  std::optional<Sample> slowest;
  for (const RankReport& rank : run.ranks) {
    if (rank.step_costs_ns.size() < 2) continue;
    const Sample sample = sample_of(own_costs(rank), periods.of(rank));
    if (!slowest || sample.mean > slowest->mean) slowest = sample;
  }
  return slowest;
}

StepTime step_time_of(const Sample& sample) {
  return {estimate_of(sample.mean, sample.variance, sample.freedom), sample.steps, sample.mean_ns,
          sample.mean_of_all_ns};
}

// A sum of variances, with Satterthwaite's degrees of freedom.
class Variance {
 public:
  void add(double variance, double freedom) {
    total_ += variance;
    weights_ += squared(variance) / freedom;
  }
  double total() const { return total_; }
  double freedom() const { return weights_ > 0 ? squared(total_) / weights_ : 1; }

 private:
  double total_ = 0;
  double weights_ = 0;
};

}  // namespace

std::optional<double> Slowdown::ratio_with_stalls() const {
  const double of_all = std::max(now.mean_of_all_ns, 1.0) / std::max(base_mean_of_all_ns, 1.0);
  const bool differs = std::abs(std::log(of_all / ratio.value)) > notable_stalls;
  return differs ? std::optional{of_all} : std::nullopt;
}

std::optional<StepTime> step_time_of(const Report& run) {
  const std::optional<Sample> sample = slowest_rank_of(run, Periods{run});
  return sample ? std::optional{step_time_of(*sample)} : std::nullopt;
}

std::optional<Slowdown> slowdown_of(std::span<const Report> baselines, const Report& run) {
  const Periods periods{run, baselines};
  const std::optional<Sample> now = slowest_rank_of(run, periods);
  if (!now || baselines.empty()) return std::nullopt;
  const auto runs = static_cast<double>(baselines.size());
  Slowdown slowdown{.base_steps = INT64_MAX, .now = step_time_of(*now), .drift = now->drift};
  Variance variance;
  variance.add(now->variance, now->freedom);
  std::vector<double> means;
  double within = 0;
  double base_best = 0;
  for (const Report& baseline : baselines) {
    const std::optional<Sample> base = slowest_rank_of(baseline, periods);
    if (!base) return std::nullopt;
    means.push_back(base->mean);
    variance.add(base->variance / squared(runs), base->freedom);
    slowdown.drift = std::max(slowdown.drift, base->drift);
    base_best += base->best / runs;
    within += base->variance / runs;
    slowdown.base_mean_ns += base->mean_ns / runs;
    slowdown.base_mean_of_all_ns += base->mean_of_all_ns / runs;
    slowdown.base_steps = std::min(slowdown.base_steps, base->steps);
  }
  const double base_mean = mean_of(means);
  if (means.size() > 1) {
    // What the runs differ by beyond their own noise. The new run is subject to it too.
    double spread = 0;
    for (const double mean : means) spread += squared(mean - base_mean) / (runs - 1);
    const double between = std::max(spread - within, 0.0) * (1 + 1 / runs);
    slowdown.is_mostly_between_runs = between > variance.total();
    variance.add(between, runs - 1);
  }
  slowdown.best_ratio = std::exp(now->best - base_best);
  slowdown.base_ns = std::exp(base_mean);
  slowdown.ratio = estimate_of(now->mean - base_mean, variance.total(), variance.freedom());
  return slowdown;
}

}  // namespace stepscope::analyzer
