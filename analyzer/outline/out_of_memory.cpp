#include "analyzer/outline/out_of_memory.h"

#include <fmt/format.h>

#include "analyzer/units.h"

namespace stepscope::outline {
namespace {

using analyzer::format_bytes;

constexpr std::int64_t most_described = 3;

std::string describe(const analyzer::OutOfMemory& failure) {
  const auto& [count, request, level] = failure;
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

}  // namespace

std::vector<std::string> out_of_memory_warnings(const analyzer::Report& report) {
  std::vector<std::string> lines;
  std::int64_t devices = 0;
  for (const analyzer::RankReport& rank : report.ranks) {
    for (const analyzer::MemoryUse& use : rank.memory) {
      if (!use.out_of_memory || ++devices > most_described) continue;
      lines.push_back(
          fmt::format("{}{} ran out of memory{}", use.device.empty() ? "the device" : use.device,
                      report.ranks.size() > 1 ? fmt::format(" of rank {}", rank.rank) : "",
                      describe(*use.out_of_memory)));
    }
  }
  if (devices > most_described)
    lines.push_back(fmt::format("{} devices in all ran out of memory", devices));
  return lines;
}

}  // namespace stepscope::outline
