#include "outline/running.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "analyzer/metrics/host/machine.h"
#include "analyzer/units.h"
#include "outline/outline.h"

namespace stepscope::outline {
namespace {

using analyzer::format_bytes;
using analyzer::format_duration;
using analyzer::RankReport;
using analyzer::Report;
using Facts = std::vector<std::string>;

// Ranks never come at quite the same time.
constexpr double least_named_delay = 0.05;

// The bars begin at 0, so that noise looks as small as it is.
std::string chart_of(std::span<const std::int64_t> times_ns) {
  constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇"};
  const std::int64_t highest_ns = std::ranges::max(times_ns);
  std::string chart;
  for (const std::int64_t ns : times_ns) {
    const double share = std::clamp(analyzer::share_of(ns, highest_ns), 0.0, 0.99);
    chart += bars[static_cast<std::size_t>(share * bars.size())];
  }
  return chart;
}

Facts step_facts(const RankReport& rank, std::size_t charted_steps) {
  if (rank.steps.empty()) return {"none has ended yet"};
  Facts facts{fmt::format("at step {}", analyzer::format_count(rank.steps.back().number))};
  const std::span<const std::int64_t> all = rank.step_costs_ns;
  const auto latest = all.last(std::min(all.size(), charted_steps));
  if (latest.empty()) return facts;
  facts.push_back("latest " + format_duration(latest.back()));
  const auto [least, most] = std::ranges::minmax(latest);
  if (latest.size() > 1) {
    facts.push_back(chart_of(latest));
    facts.push_back(fmt::format("{} to {}", format_duration(least), format_duration(most)));
  }
  return facts;
}

std::string name_of(const RankReport& rank, const Report& report) {
  const bool names_host = report.job.hosts > 1 && !rank.communication.host.empty();
  return fmt::format("rank {}{}", rank.rank, names_host ? " on " + rank.communication.host : "");
}

// Ranks that wait for each other have steps of one length, so the slowest is the one waited for.
// Its own waits are set against that, since healthy ranks take turns at being last.
Facts rank_facts(const Report& report) {
  const auto delay_ns = [&](const RankReport& rank) {
    const analyzer::RankCommunication& calls = rank.communication;
    return (calls.caused_waiting_ns / (std::ssize(report.ranks) - 1) - calls.waiting_ns) /
           std::max<std::int64_t>(rank.steady_steps, 1);
  };
  const auto median_ns = [](const RankReport& rank) {
    return rank.step_times ? rank.step_times->median_ns : 0;
  };
  const RankReport& awaited = *std::ranges::max_element(report.ranks, {}, delay_ns);
  if (analyzer::share_of(delay_ns(awaited), median_ns(awaited)) >= least_named_delay) {
    return {"the slowest is " + name_of(awaited, report),
            fmt::format("the others wait {} a step for it", format_duration(delay_ns(awaited)))};
  }
  const auto [fastest, slowest] = std::ranges::minmax_element(report.ranks, {}, median_ns);
  if (!slowest->step_times) return {};
  Facts facts{"the slowest is " + name_of(*slowest, report),
              "median " + format_duration(median_ns(*slowest))};
  if (analyzer::share_of(median_ns(*fastest), median_ns(*slowest)) > 1 - least_named_delay)
    facts.emplace(facts.begin(), "all keep pace");
  return facts;
}

Facts memory_facts(const Report& report) {
  const auto of = [&](const RankReport& rank) {
    return report.ranks.size() > 1 ? fmt::format(" (rank {})", rank.rank) : "";
  };
  const auto peak_bytes = [](const RankReport& rank) {
    return rank.steps.empty() ? 0 : rank.steps.back().peak_bytes;
  };
  const auto process_bytes = [](const RankReport& rank) {
    return analyzer::peak_of_process(rank.host).value_or(0);
  };
  Facts facts;
  if (const RankReport& rank = *std::ranges::max_element(report.ranks, {}, peak_bytes);
      peak_bytes(rank) > 0) {
    const auto sized = std::ranges::find_if(rank.memory, [](const analyzer::MemoryUse& use) {
      return use.device != "cpu" && use.capacity_bytes;
    });
    const std::string room =
        sized == rank.memory.end() ? "" : " of " + format_bytes(sized->capacity_bytes.value_or(0));
    facts.push_back(fmt::format("peak {}{} in the latest step{}", format_bytes(peak_bytes(rank)),
                                room, of(rank)));
  }
  if (const RankReport& rank = *std::ranges::max_element(report.ranks, {}, process_bytes);
      process_bytes(rank) > 0)
    facts.push_back("process " + format_bytes(process_bytes(rank)) + of(rank));
  return facts;
}

}  // namespace

void drop_signs_of_running(Report& report) {
  std::erase_if(report.health.issues, [](const trace::HealthIssue& issue) {
    return issue.cause == trace::HealthCause::still_recording;
  });
  for (RankReport& rank : report.ranks) {
    std::erase_if(rank.processes, [](const analyzer::Process& process) {
      return process.state == analyzer::Process::State::recording;
    });
    for (analyzer::MemoryUse& use : rank.memory) use.at_end.reset();
  }
}

std::vector<Gauge> gauges(const Report& report, std::size_t charted_steps) {
  const RankReport* rank = featured_rank(report);
  if (rank == nullptr) return {};
  std::vector<Gauge> all{{"Now", step_facts(*rank, charted_steps)},
                         {"Ranks", report.ranks.size() > 1 ? rank_facts(report) : Facts{}},
                         {"Memory", memory_facts(report)}};
  std::erase_if(all, [](const Gauge& gauge) { return gauge.facts.empty(); });
  return all;
}

}  // namespace stepscope::outline
