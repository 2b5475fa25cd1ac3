#include "analyzer/evidence/rank_excess.h"

#include <algorithm>
#include <map>

namespace stepscope::analyzer {
namespace {

using TimePerStep = std::map<std::string, std::int64_t>;

std::int64_t each_step(std::int64_t ns, std::int64_t steps) {
  return ns / std::max<std::int64_t>(steps, 1);
}

TimePerStep time_by_name(const RankReport& rank, bool is_on_gpu) {
  TimePerStep times;
  for (const NamedTotal& total : is_on_gpu ? rank.kernels : rank.ops)
    times[total.name] = each_step(total.self_ns, std::ssize(rank.steps));
  return times;
}

TimePerStep time_by_place(const RankReport& rank, bool is_on_gpu) {
  TimePerStep times;
  for (const LineTime& line : rank.owners.lines) {
    times[line.location] +=
        each_step(is_on_gpu ? line.own.gpu_ns : line.own.host_ns, rank.steady_steps);
  }
  if (is_on_gpu) return times;
  for (const GapTime& gap : rank.owners.gaps)
    times[gap.location] += each_step(gap.host_ns, rank.steady_steps);
  return times;
}

TimePerStep time_by_sampled_line(const RankReport& rank) {
  TimePerStep times;
  for (const PythonLine& line : rank.host.python.lines) {
    if (!line.location.empty()) times[line.location] += each_step(line.total_ns, rank.steady_steps);
  }
  return times;
}

// Empty if none is longer by more than `least_ns`.
std::string longest_excess(const TimePerStep& slow, TimePerStep usual, std::int64_t least_ns) {
  std::string longest;
  for (const auto& [key, ns] : slow) {
    if (ns - usual[key] <= least_ns) continue;
    least_ns = ns - usual[key];
    longest = key;
  }
  return longest;
}

}  // namespace

Excess find_excess(const RankReport& slow, const RankReport& usual) {
  Excess excess;
  for (const Part part : all_parts) {
    const std::int64_t ns = each_step(slow.parts.steady_ns[part], slow.steady_steps) -
                            each_step(usual.parts.steady_ns[part], usual.steady_steps);
    if (part != Part::communication && ns > excess.part_ns) excess = {part, ns};
  }
  const bool is_on_gpu = excess.part == Part::compute && !slow.kernels.empty();
  const auto longest_in = [&](auto time_by) {
    return longest_excess(time_by(slow, is_on_gpu), time_by(usual, is_on_gpu), excess.part_ns / 4);
  };
  excess.name = longest_in(time_by_name);
  if (excess.part_ns == 0) return excess;
  // Samples know the very line, where spans know only the lines around it.
  if (excess.part != Part::compute && slow.host.python.samples > 0) {
    excess.location =
        longest_excess(time_by_sampled_line(slow), time_by_sampled_line(usual), excess.part_ns / 4);
  }
  if (excess.location.empty()) excess.location = longest_in(time_by_place);
  // A line's time includes its waits, so one that computes and then waits is as long on both ranks.
  if (excess.location.empty() && excess.part == Part::compute && !slow.owners.lines.empty())
    excess.location = slow.owners.lines.front().location;
  return excess;
}

}  // namespace stepscope::analyzer
