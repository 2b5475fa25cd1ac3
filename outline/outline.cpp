#include "outline/outline.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "analyzer/metrics/host/machine.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "outline/caveats.h"
#include "outline/ending.h"
#include "outline/hang.h"
#include "trace/model/rank_set.h"

namespace stepscope::outline {
namespace {

using analyzer::format_count;
using analyzer::format_duration;
using analyzer::RankReport;
using analyzer::Report;

bool uses_a_gpu(const RankReport& rank) {
  return !rank.devices.empty() || !rank.gpu_calls.empty() || rank.lacks_gpu_records;
}

std::string hardware_of(const Report& report) {
  std::set<std::string> names;
  for (const RankReport& rank : report.ranks) {
    for (const auto& device : rank.devices)
      names.insert(device.name.empty() ? "unnamed GPU" : device.name);
  }
  if (!names.empty()) return fmt::format("{}", fmt::join(names, ", "));
  if (report.ranks.empty()) return "host only";
  if (std::ranges::all_of(report.ranks, shows_only_memory)) return "memory only";
  if (std::ranges::all_of(report.ranks, shows_only_compiles)) return "compiles only";
  return std::ranges::any_of(report.ranks, uses_a_gpu) ? "no GPU records" : "host only";
}

const analyzer::MemoryUse* highest_memory(const Report& report) {
  const analyzer::MemoryUse* highest = nullptr;
  const bool on_a_gpu = std::ranges::any_of(report.ranks, uses_a_gpu);
  // An accelerator's memory is the scarce one, however much the host holds.
  const auto weight = [](const analyzer::MemoryUse& use) {
    return std::pair{use.device != "cpu", use.peak.total_bytes};
  };
  for (const RankReport& rank : report.ranks) {
    for (const analyzer::MemoryUse& use : rank.memory) {
      // In the headline of a GPU's run, the host's peak would be read as the GPU's.
      if (on_a_gpu && use.device == "cpu") continue;
      if (highest == nullptr || weight(use) > weight(*highest)) highest = &use;
    }
  }
  return highest;
}

// A process holds much besides its tensors, and it is the process that runs out of memory.
std::string beside_process(const Report& report) {
  std::optional<std::int64_t> most;
  for (const RankReport& rank : report.ranks)
    most = std::max(most, analyzer::peak_of_process(rank.host));
  return most ? fmt::format(" (process {})", analyzer::format_bytes(*most)) : "";
}

// The rank that a finding about the whole job names.
const RankReport* blamed_rank(const Report& report) {
  const auto finding = std::ranges::find_if(report.findings, [](const analyzer::Finding& each) {
    const analyzer::Rule* rule = analyzer::find_rule(each.rule);
    return rule != nullptr && rule->check_job != nullptr;
  });
  if (finding == report.findings.end()) return nullptr;
  const auto rank = std::ranges::find(report.ranks, finding->rank, &RankReport::rank);
  return rank == report.ranks.end() ? nullptr : &*rank;
}

// "16 ranks on 2 hosts (data 2 x tensor 8)"
std::string describe_ranks(const Report& report) {
  std::string text = format_count(std::ssize(report.ranks), "rank");
  if (report.job.hosts > 1) text += " on " + format_count(report.job.hosts, "host");
  std::vector<std::string> dimensions;
  dimensions.reserve(report.job.shape.size());
  for (const analyzer::Dimension& each : report.job.shape) {
    dimensions.push_back(fmt::format("{}{} {}", each.is_sharded ? "sharded " : "",
                                     trace::name_of(each.axis), each.size));
  }
  return dimensions.empty() ? text : fmt::format("{} ({})", text, fmt::join(dimensions, " x "));
}

// Empty if all have it.
std::string ranks_that_have(const trace::HealthIssue& issue, const Report& report) {
  const std::vector<std::int64_t>& ranks = issue.ranks;
  // The issue of a lost file is carried by a rank that was read.
  if (ranks.empty() || ranks.size() >= report.ranks.size() ||
      issue.cause == trace::HealthCause::file_lost) {
    return {};
  }
  if (ranks.size() == 1) return fmt::format(" (rank {})", ranks.front());
  constexpr std::size_t longest_list = 40;
  if (const std::string list = trace::RankSet{ranks}.text(); list.size() <= longest_list)
    return fmt::format(" (ranks {})", list);
  return fmt::format(" (rank {} and {} more)", ranks.front(), ranks.size() - 1);
}

}  // namespace

std::vector<std::string> headline(const Report& report) {
  if (shows_only_flight_records(report))
    return {"flight records", format_count(std::ssize(report.ranks), "rank")};
  std::vector<std::string> facts{hardware_of(report)};
  if (report.ranks.size() > 1) facts.push_back(describe_ranks(report));
  const RankReport* rank = featured_rank(report);
  if (rank != nullptr && rank->step_times) {
    facts.push_back(format_count(std::ssize(rank->steps), "step"));
    const std::string median = format_duration(rank->step_times->median_ns);
    facts.push_back(
        rank->steps.size() == 1
            ? median
            : fmt::format("median {} (p95 {})", median, format_duration(rank->step_times->p95_ns)));
  } else {
    facts.emplace_back("no steps");
  }
  if (rank != nullptr && rank->roofline.utilization) {
    facts.push_back(analyzer::format_share(*rank->roofline.utilization) + " of peak FLOP/s");
  }
  if (report.totals.recompiles > 0)
    facts.push_back(format_count(report.totals.recompiles, "recompile"));
  if (const analyzer::MemoryUse* use = highest_memory(report)) {
    facts.push_back("peak " + analyzer::format_bytes(use->peak.total_bytes));
    if (use->device == "cpu") facts.back() += " of tensors" + beside_process(report);
  }
  return facts;
}

std::vector<std::string> warnings(const Report& report) {
  std::vector<std::string> lines = crash_warnings(report);
  for (const trace::HealthIssue& issue : report.health.issues) {
    // Every share stays right, so there is nothing to warn of.
    if (issue.cause == trace::HealthCause::stacks_folded) continue;
    if (report.crash && issue.severity() == trace::Severity::failure) continue;
    lines.push_back(fmt::format("{} ({}): {}{}", trace::name_of(issue.code()),
                                format_count(issue.count), issue.message,
                                ranks_that_have(issue, report)));
  }
  for (std::string& line : ending_warnings(report)) lines.push_back(std::move(line));
  lines.insert(lines.end(), report.job.lacks.begin(), report.job.lacks.end());
  return lines;
}

const RankReport* featured_rank(const Report& report) {
  if (report.ranks.empty()) return nullptr;
  if (const RankReport* blamed = blamed_rank(report)) return blamed;
  return &*std::ranges::max_element(report.ranks, {}, [](const RankReport& rank) {
    return rank.step_times ? rank.step_times->median_ns : 0;
  });
}

std::string describe_featured_rank(const Report& report) {
  const RankReport* rank = featured_rank(report);
  if (rank == nullptr) return {};
  if (report.hang) {
    return fmt::format("rank {}{}", rank->rank,
                       report.hang->suspects.contains(rank->rank) ? ", a suspect of the hang" : "");
  }
  if (rank == blamed_rank(report)) {
    const bool is_late = 2 * rank->communication.waiting_ns < rank->communication.caused_waiting_ns;
    return fmt::format("rank {}, {}", rank->rank,
                       is_late ? "the late one" : "which a finding names");
  }
  return fmt::format("rank {}{}", rank->rank, rank->step_times ? ", the slowest" : "");
}

std::string step_sources_line(const RankReport& rank) {
  std::vector<std::string> counts;
  counts.reserve(rank.step_sources.size());
  for (const trace::StepSource& source : rank.step_sources) {
    counts.push_back(fmt::format("{} {}", source.name, format_count(source.count)));
  }
  return counts.empty() ? "" : fmt::format("Steps counted by: {}", fmt::join(counts, ", "));
}

}  // namespace stepscope::outline
