#include "outline/caveats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analyzer/metrics/steps/overhead.h"
#include "base/statistics.h"
#include "outline/tables/cells.h"
#include "trace/model/step_group.h"

namespace stepscope::outline {
namespace {

using analyzer::format_count;
using analyzer::format_duration;
using analyzer::NamedTotal;
using analyzer::Part;
using analyzer::RankReport;
using analyzer::share_of;
using analyzer::StepDetail;
using analyzer::StepFacts;

std::string about_inference(const RankReport& rank) {
  if (rank.steps.empty() || !rank.steps.front().inferred || trace::is_estimated(rank.steps.front()))
    return {};
  if (!rank.step_sources.empty())
    return "The trace's step markers hold next to none of its work, so the steps are inferred.";
  return "The trace marks no steps, so they are inferred from what repeats.";
}

std::string about_warmup(const RankReport& rank) {
  if (rank.warmup_steps == 0) return {};
  if (std::ranges::any_of(std::span{rank.step_facts}.first(rank.warmup_steps),
                          &StepFacts::is_steady)) {
    return "Only warm-up has detail, so shares and savings may not hold for later steps.";
  }
  return fmt::format("Step times, shares and savings leave out {} of warm-up.",
                     format_count(static_cast<std::int64_t>(rank.warmup_steps), "step"));
}

// "0 to 19, 250 and 500 to 599"
std::string list_runs(const RankReport& rank, auto is_listed) {
  constexpr std::size_t most_named = 4;
  std::vector<std::string> runs;
  const auto end = rank.steps.end();
  for (auto first = rank.steps.begin(); (first = std::find_if(first, end, is_listed)) != end;) {
    const auto after = std::find_if_not(first, end, is_listed);
    runs.push_back(std::to_string(first->number));
    if (after - first > 1) runs.back() += fmt::format(" to {}", std::prev(after)->number);
    first = after;
  }
  if (runs.size() > most_named) {
    runs.erase(runs.begin() + most_named, runs.end() - 1);
    runs[most_named - 1] = "...";
  }
  return fmt::to_string(fmt::join(runs, ", "));
}

std::string about_detail(const RankReport& rank) {
  const auto has_detail = [](const trace::Step& step) { return step.has_stored_detail(); };
  const std::int64_t count = std::ranges::count_if(rank.steps, has_detail);
  if (count == std::ssize(rank.steps)) return {};
  if (count == 0) return "These steps have only their summaries: no operators or GPU work.";
  return fmt::format("Detail covers {} of the {} steps ({}). Shares and savings come from those.",
                     format_count(count), format_count(std::ssize(rank.steps)),
                     list_runs(rank, has_detail));
}

std::string about_groups(const RankReport& rank) {
  const std::int64_t count = std::ranges::count_if(rank.steps, trace::is_estimated);
  if (count == 0) return {};
  return fmt::format(
      "To fit its size limit, the trace has {} ({}) only in groups. Counts and totals are exact "
      "and "
      "the median is within about 1%, but the figures of a single such step are estimates.",
      format_count(count, "old step"), list_runs(rank, trace::is_estimated));
}

std::string about_sample(const RankReport& rank) {
  if (std::ranges::none_of(rank.steps, &trace::Step::is_unread)) return {};
  return fmt::format(
      "The trace is long, so a sample of {} was read in detail. report takes --steps A:B for "
      "others, and --all-detail for all.",
      format_count(std::ranges::count_if(rank.steps, &trace::Step::has_detail), "step"));
}

std::string about_pace(const RankReport& rank) {
  constexpr double notable_ratio = 1.1;
  if (!rank.step_times) return {};
  std::vector<std::int64_t> on_host_ns;
  for (const trace::Step& step : std::span{rank.steps}.subspan(rank.warmup_steps))
    on_host_ns.push_back(step.duration_ns);
  on_host_ns.resize(rank.step_costs_ns.size());
  const std::int64_t host_ns = lower_median(std::move(on_host_ns));
  const std::int64_t cost_ns = lower_median(rank.step_costs_ns);
  if (share_of(cost_ns, host_ns) > notable_ratio) {
    return fmt::format(
        "The host runs ahead: it queues a step in {}. Times count until the GPU has done the step.",
        format_duration(host_ns));
  }
  if (share_of(host_ns, cost_ns) <= notable_ratio) return {};
  return fmt::format(
      "On the host a step takes {}, part of it while the GPU does earlier work. Times leave that "
      "out.",
      format_duration(host_ns));
}

std::string about_profiler(const RankReport& rank) {
  constexpr double notable_share = 0.03;
  const double share = share_of(rank.profiler_ns.value_or(0), rank.replayed_ns);
  if (share < notable_share) return {};
  return fmt::format(
      "At least {} of this time is the profiler's own cost, which no saving includes.",
      analyzer::format_share(share));
}

std::string about_overhead(const RankReport& rank) {
  const std::optional<analyzer::Overhead> overhead = analyzer::overhead_of(rank);
  if (!overhead) return about_profiler(rank);
  const std::string share =
      overhead->share < 0.001 ? "under 0.1%" : fmt::format("{:.1f}%", 100 * overhead->share);
  const std::string_view scope = overhead->has_own_times
                                     ? "Step times are from the steps without detail."
                                     : "Step times include it, and savings do not.";
  if (!overhead->is_measured)
    return fmt::format("Overhead: {}, by an estimate that is likely low. {}", share, scope);
  return fmt::format("Overhead: {}; detail was measured to add {} to a step. {}", share,
                     format_duration(overhead->detail_ns), scope);
}

std::string about_rollouts(const RankReport& rank) {
  std::int64_t count = 0;
  std::int64_t rollouts_ns = 0;
  std::int64_t all_ns = 0;
  for (const StepFacts& step : rank.step_facts) {
    count += step.has_rollout;
    rollouts_ns += step.has_rollout ? step.cost_ns() : 0;
    all_ns += step.cost_ns();
  }
  if (count == 0) return {};
  return fmt::format(
      "{} also run the model without training it, as rollouts do. They take {} of the time, and do "
      "not count as slow.",
      format_count(count, "step"), analyzer::format_share(share_of(rollouts_ns, all_ns)));
}

std::string about_steps_without_kernels(const RankReport& rank) {
  const auto lacks_records = [&](const trace::Step& step) {
    return rank.step_facts[&step - rank.steps.data()].detail == StepDetail::no_gpu_records;
  };
  const std::int64_t count = std::ranges::count_if(rank.steps, lacks_records);
  if (count == 0 || rank.lacks_gpu_records) return {};
  return fmt::format("The GPU's records of {} ({}) are missing. Shares and savings leave them out.",
                     format_count(count, "step"), list_runs(rank, lacks_records));
}

std::string about_missing_records(const RankReport& rank) {
  constexpr double notable_share = 0.05;
  if (rank.lacks_gpu_records)
    return "The GPU's records are missing, so the trace does not show when it worked or was idle.";
  if (rank.devices.empty() && !rank.gpu_calls.empty())
    return "With no records of the GPU, these shares are the host's, and its waits count as work.";
  if (!rank.devices.empty() && rank.gpu_calls.empty())
    return "With no launches, the trace does not show who waits for whom, so savings are rough.";
  if (share_of(rank.parts.steady_ns[Part::untraced], steady_ns(rank)) < notable_share) return {};
  return "Untraced work is a graph's kernels or an earlier step's, which no rule can judge.";
}

// A call that waits for nothing and still takes long is one that sets something up.
std::string about_start_up(const RankReport& rank) {
  constexpr std::int64_t slow_call_ns = 300'000;
  const auto& parts = rank.parts.steady_ns;
  const std::int64_t idle_ns = parts[Part::other_host] + parts[Part::python] + parts[Part::launch];
  if (rank.gpu_calls.empty() || rank.steady_steps > 1 || rank.warmup_steps > 0) return {};
  const NamedTotal& call = rank.gpu_calls.front();
  const bool may_wait = call.name.find("Synchronize") != std::string::npos ||
                        call.name.find("Memcpy") != std::string::npos;
  if (may_wait || call.self_ns < call.count * slow_call_ns ||
      2 * std::min(call.self_ns, idle_ns) < steady_ns(rank)) {
    return {};
  }
  return fmt::format("{} takes {}, as it may while a GPU starts up. Record some later steps.",
                     call.name, format_duration(call.self_ns));
}

std::string about_unseen_host_work(const RankReport& rank) {
  const std::int64_t other_ns = rank.parts.steady_ns[Part::other_host];
  const std::int64_t seen_ns =
      sum_of(rank.ops, &NamedTotal::self_ns) + sum_of(rank.gpu_calls, &NamedTotal::self_ns);
  if (2 * other_ns <= steady_ns(rank) || 2 * seen_ns > other_ns || !rank.owners.lines.empty())
    return {};
  return "Most of the host's time is outside all operators. Name it with ranges to see what it is.";
}

}  // namespace

std::int64_t steady_ns(const RankReport& rank) {
  std::int64_t total_ns = 0;
  for (const std::int64_t ns : rank.parts.steady_ns) total_ns += ns;
  return total_ns;
}

bool shows_only_compiles(const RankReport& rank) {
  return rank.ops.empty() && rank.devices.empty() && rank.memory.empty() && !rank.compiles.empty();
}

bool shows_only_memory(const RankReport& rank) {
  const auto is_of_a_gpu = [](const analyzer::MemoryUse& use) { return use.device != "cpu"; };
  return rank.devices.empty() && rank.gpu_calls.empty() && !rank.lacks_gpu_records &&
         std::ranges::any_of(rank.memory, is_of_a_gpu) && rank.parts.steady_ns[Part::compute] == 0;
}

std::vector<std::string> caveats(const RankReport& rank) {
  if (shows_only_memory(rank) || shows_only_compiles(rank)) {
    const std::string inference = about_inference(rank);
    return std::vector(inference.empty() ? 0 : 1, inference);
  }
  std::vector<std::string> all{about_inference(rank),
                               about_detail(rank),
                               about_groups(rank),
                               about_sample(rank),
                               about_steps_without_kernels(rank),
                               about_warmup(rank),
                               about_pace(rank),
                               about_overhead(rank),
                               about_rollouts(rank),
                               about_missing_records(rank),
                               about_start_up(rank),
                               about_unseen_host_work(rank)};
  std::erase(all, "");
  return all;
}

}  // namespace stepscope::outline
