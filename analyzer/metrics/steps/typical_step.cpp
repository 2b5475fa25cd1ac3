#include "analyzer/metrics/steps/typical_step.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "analyzer/link/steps/steps.h"
#include "analyzer/metrics/steps/step_profile.h"
#include "base/statistics.h"
#include "dialects/arguments.h"

namespace stepscope::analyzer {
namespace {

using In = Difference::In;
using trace::Step;

// The last steps that hold about so many spans are enough for the means.
constexpr std::size_t most_spans = 200'000;
constexpr std::size_t most_work = 500;
// One hiccup would pass for a slower operator, so of that many steps the slowest is left out.
constexpr std::size_t steps_per_hiccup = 50;
constexpr std::size_t steps_that_show_the_batch = 5;

std::vector<Step> steps_to_profile(const LinkedRank& rank, std::span<const Step> steady) {
  std::vector<Step> steps;
  std::size_t spans = 0;
  for (const Step& step : steady | std::views::reverse) {
    steps.push_back(step);
    spans += rank.spans_in(interval_of(step)).size() + 1;
    if (spans > most_spans) break;
  }
  std::ranges::stable_sort(steps, {}, &Step::duration_ns);
  steps.resize(steps.size() - (steps.size() + steps_per_hiccup / 2) / steps_per_hiccup);
  return steps;
}

// FNV-1a, since saved reports keep it.
std::string digest_of(const std::set<std::string_view>& texts) {
  std::uint64_t hash = 0xCBF29CE484222325;
  bool has_any = false;
  for (const char byte : texts | std::views::join) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
    has_any = true;
  }
  return has_any ? fmt::format("{:016x}", hash) : "";
}

std::vector<TypicalStep::Work> mean_work(const LinkedRank& rank, std::span<const Step> steps) {
  std::map<StepProfile::Key, TypicalStep::Work> sums;
  std::map<StepProfile::Key, std::set<std::string_view>> shapes;
  for (const Step& step : steps) {
    for (const auto& [key, entry] : StepProfile{rank, step}.entries) {
      const auto [sum, is_new] = sums.try_emplace(key);
      if (is_new) {
        sum->second = {key.first, std::string{rank.catalog[key.second]}, rank.location(entry.span)};
      }
      for (const trace::TextId id : entry.shapes) shapes[key].insert(rank.catalog[id]);
      sum->second.ns += entry.ns;
      sum->second.calls += static_cast<double>(entry.count);
    }
  }
  std::vector<TypicalStep::Work> all;
  for (auto& [key, work] : sums) {
    work.shapes_digest = digest_of(shapes[key]);
    if (work.in == In::gap)
      work.name = work.name.empty() ? "at the step's start" : "after " + work.name;
    work.ns /= std::ssize(steps);
    work.calls /= static_cast<double>(steps.size());
    all.push_back(std::move(work));
  }
  std::ranges::sort(all, [](const auto& left, const auto& right) {
    return std::tie(right.ns, left.name, left.in) < std::tie(left.ns, right.name, right.in);
  });
  all.resize(std::min(all.size(), most_work));
  all.shrink_to_fit();  // Each of a job's ranks keeps it.
  return all;
}

std::int64_t kernels_in(const LinkedRank& rank, const Step& step) {
  return std::ranges::count_if(rank.work_issued_in(interval_of(step)), [&](GpuIndex at) {
    return rank.site(rank.events.gpu[at]).kind == trace::Kind::kernel;
  });
}

std::int64_t allocations_in(const LinkedRank& rank, const Step& step) {
  const auto first_from = [&](std::int64_t time_ns) {
    return std::ranges::lower_bound(rank.events.memory, time_ns, {}, &trace::MemoryEvent::time_ns);
  };
  // Another thread's, such as a loader's, fall into one step or the next by chance.
  return std::count_if(first_from(step.start_ns), first_from(step.end_ns()),
                       [&](const auto& event) {
                         return event.action == trace::MemoryAction::allocate &&
                                (rank.loop_threads[static_cast<std::size_t>(event.thread)] ||
                                 rank.events.spans.empty());
                       });
}

std::optional<std::int64_t> batch_in(const LinkedRank& rank, const Step& step) {
  std::map<trace::ArgumentsId, std::int64_t> calls;
  std::int64_t counted_until_ns = step.start_ns;
  for (const SpanIndex index : rank.spans_in(interval_of(step))) {
    const trace::Span& span = rank.events.spans[index];
    if (span.start_ns < counted_until_ns || rank.site(span).kind != trace::Kind::op ||
        !rank.is_in_loop(span) || rank.attribution.of(index).phase != Phase::forward) {
      continue;
    }
    ++calls[span.arguments];
    counted_until_ns = span.end_ns();
  }
  std::map<std::int64_t, std::int64_t> votes;
  for (const auto& [arguments, count] : calls) {
    const std::vector<Shape> shapes = input_shapes(rank.catalog, arguments);
    if (!shapes.empty() && shapes.front().size() > 1) votes[shapes.front().front()] += count;
  }
  if (votes.empty()) return std::nullopt;
  return std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; })->first;
}

// The last batch of an epoch may be smaller, so one step may differ.
std::optional<std::int64_t> batch_of(const LinkedRank& rank, std::span<const Step> steps) {
  std::vector<std::optional<std::int64_t>> sizes;
  for (const Step& step : steps | std::views::take(steps_that_show_the_batch))
    sizes.push_back(batch_in(rank, step));
  const std::optional<std::int64_t> largest = std::ranges::max(sizes);
  const auto others = std::ssize(sizes) - std::ranges::count(sizes, largest);
  return others <= (sizes.size() > 2 ? 1 : 0) ? largest : std::nullopt;
}

}  // namespace

TypicalStep typical_step(const LinkedRank& rank) {
  const std::vector<Step> steps = steady_steps_of(rank);
  if (steps.empty()) return {};
  const auto median_of = [&](std::int64_t (*count)(const LinkedRank&, const Step&)) {
    std::vector<std::int64_t> counts(steps.size());
    std::ranges::transform(steps, counts.begin(),
                           [&](const Step& step) { return count(rank, step); });
    return lower_median(std::move(counts));
  };
  TypicalStep typical{.work = mean_work(rank, steps_to_profile(rank, steps)),
                      .batch = batch_of(rank, steps)};
  if (rank.has_gpu_work()) typical.kernels = median_of(kernels_in);
  if (!rank.events.memory.empty()) typical.allocations = median_of(allocations_in);
  return typical;
}

}  // namespace stepscope::analyzer
