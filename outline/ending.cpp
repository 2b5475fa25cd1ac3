#include "outline/ending.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "analyzer/ending/crash.h"
#include "analyzer/units.h"

namespace stepscope::outline {
namespace {

using analyzer::format_bytes;
using analyzer::format_duration;
using analyzer::MemoryUse;
using analyzer::Process;
using analyzer::RankReport;
using Lines = std::vector<std::string>;

constexpr std::size_t most_threads = 8;
constexpr std::size_t most_devices = 3;
constexpr std::size_t most_holders = 3;

std::string describe(const analyzer::OutOfMemory& failure) {
  const auto& [count, request, level, holdings] = failure;
  std::string text = count > 1 ? fmt::format(" {} times. The last request", count) : ". A request";
  text += " for " + format_bytes(request.bytes);
  if (!request.op.empty()) text += " by " + request.op;
  if (!request.module.empty()) text += " in " + request.module;
  if (!request.location.empty()) text += " at " + request.location;
  text += fmt::format(" failed with {} in use", format_bytes(level.total_bytes));
  if (!level.reserved_bytes) return text + '.';
  text += fmt::format(" and {} reserved.", format_bytes(*level.reserved_bytes));
  if (*level.reserved_bytes - level.total_bytes >= request.bytes)
    text += " The allocator's cache had that much free, but in pieces that it could not use.";
  return text;
}

std::string what_holds(const analyzer::MemorySample& level, const analyzer::Holdings& holdings) {
  std::vector<std::pair<std::int64_t, trace::Category>> categories;
  for (std::size_t at = 0; at < level.bytes.size(); ++at) {
    if (level.bytes[at] > 0)
      categories.emplace_back(level.bytes[at], static_cast<trace::Category>(at));
  }
  std::ranges::sort(categories, std::ranges::greater{});
  Lines holders;
  for (const auto& [bytes, category] : categories | std::views::take(most_holders)) {
    if (category != trace::Category::unknown || categories.size() > 1)
      holders.push_back(fmt::format("{} {}", trace::name_of(category), format_bytes(bytes)));
  }
  std::string text = holders.empty() ? "" : fmt::format(" Held by: {}.", fmt::join(holders, ", "));
  if (!holdings.by_line.empty()) {
    const analyzer::Holding& line = holdings.by_line.front();
    text += fmt::format(" {} of it was made at {}.", format_bytes(line.bytes), line.location);
  } else if (!holdings.by_module.empty()) {
    const analyzer::Holding& module = holdings.by_module.front();
    text +=
        fmt::format(" {} of it was made in module {}.", format_bytes(module.bytes), module.module);
  }
  return text;
}

std::string describe(const analyzer::OpenThread& thread, const Process& process) {
  Lines names;
  for (const analyzer::OpenSpan& span : thread.spans) names.push_back(span.name);
  const analyzer::OpenSpan& innermost = thread.spans.back();
  const std::string& place = innermost.location.empty() ? innermost.module : innermost.location;
  return fmt::format(
      "thread {} {} in {}{} for {}", thread.name.empty() ? std::to_string(thread.tid) : thread.name,
      process.state == Process::State::recording ? "has been" : "had been", fmt::join(names, " > "),
      place.empty() ? "" : " (" + place + ')', format_duration(innermost.open_ns));
}

struct Ending {
  void add(const Process& process, const std::string& of_rank) {
    const std::string name = fmt::format("process {}{}", process.pid, of_rank);
    const bool has_failed = process.exit_status.value_or(0) != 0;
    // How one ended is among the health issues.
    if (process.state == Process::State::exited && !has_failed) return;
    for (const analyzer::OpenThread& thread : process.threads)
      threads.push_back(fmt::format("{}: {}", name, describe(thread, process)));
  }

  void add(const MemoryUse& use, const std::string& of_rank) {
    const std::string name = (use.device.empty() ? "the device" : use.device) + of_rank;
    if (const auto& failure = use.out_of_memory) {
      failures.push_back(fmt::format("{} ran out of memory{}{}", name, describe(*failure),
                                     what_holds(failure->level, failure->holdings)));
    } else if (const auto& end = use.at_end; end && end->level.total_bytes > 0) {
      memory.push_back(fmt::format("{} has {} in use where the trace ends.{}", name,
                                   format_bytes(end->level.total_bytes),
                                   what_holds(end->level, end->holdings)));
    }
  }

  Lines failures;
  Lines threads;
  Lines memory;
};

void append(const Lines& some, std::size_t most, std::string_view in_all, Lines& lines) {
  std::ranges::copy(some | std::views::take(most), std::back_inserter(lines));
  if (some.size() > most) lines.push_back(fmt::format("{} {}", some.size(), in_all));
}

}  // namespace

std::vector<std::string> crash_warnings(const analyzer::Report& report) {
  if (!report.crash) return {};
  Lines lines{report.crash->summary, report.crash->consequence};
  std::erase(lines, "");
  return lines;
}

std::vector<std::string> ending_warnings(const analyzer::Report& report) {
  Ending ending;
  for (const RankReport& rank : report.ranks) {
    const std::string of_rank =
        report.ranks.size() > 1 ? fmt::format(" of rank {}", rank.rank) : "";
    const bool is_victim = report.crash && report.crash->victims.contains(rank.rank);
    for (const Process& process : rank.processes) {
      if (!is_victim) ending.add(process, of_rank);
    }
    for (const MemoryUse& use : rank.memory) {
      if (!is_victim || use.out_of_memory) ending.add(use, of_rank);
    }
  }
  Lines lines;
  append(ending.failures, most_devices, "devices in all ran out of memory", lines);
  if (report.hang) return lines;  // Its verdict says where each rank stands.
  append(ending.threads, most_threads, "threads in all have open spans; --json lists them", lines);
  append(ending.memory, most_devices, "devices in all have memory in use; --json lists them",
         lines);
  return lines;
}

}  // namespace stepscope::outline
