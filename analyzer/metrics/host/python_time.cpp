#include "analyzer/metrics/host/python_time.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "analyzer/link/host/loop_samples.h"
#include "analyzer/metrics/host/stack_tally.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

constexpr std::size_t most_lines = 200;
// Of its thread's time.
constexpr double thinnest_flame = 0.002;
constexpr std::size_t most_flame_threads = 16;

// The samples give each line's share, and the steps the whole.
void add_lines(const LinkedRank& rank, const Coverage& time, PythonTime& result) {
  const std::optional<trace::ThreadId> thread = script_thread(rank);
  StackTally all{rank};
  StackTally interpreted{rank};
  for (const Sample& sample : rank.stacks.samples) {
    const std::int64_t weight_ns = sample.thread == thread ? weight_read_in(sample, time) : 0;
    if (weight_ns == 0) continue;
    result.samples +=
        std::llround(share_of(weight_ns, sample.weight_ns) * static_cast<double>(sample.count));
    all.add(sample.stack, weight_ns);
    if (!rank.stacks.is_sampled) {
      interpreted.add(sample.stack,
                      std::min(weight_ns, sample.weight_in(rank.activity[Part::python])));
    } else if (sample.holds_gil) {
      interpreted.add(sample.stack, weight_ns);
    }
  }
  if (all.total() == 0) return;
  const std::int64_t whole_ns = rank.steady.total_ns();
  const double scale = share_of(whole_ns, rank.stacks.is_sampled ? all.total() : time.total_ns());
  const auto scaled = [scale](std::int64_t ns) {
    return static_cast<std::int64_t>(scale * static_cast<double>(ns));
  };
  std::map<std::string, std::int64_t> python_ns;
  for (const Culprit& line : interpreted.culprits()) python_ns[line.own_location] = line.weight;

  PythonLine rest{.is_users = false, .total_ns = whole_ns};
  for (const Culprit& line : all.culprits()) {
    if (line.own_location.empty() || result.lines.size() == most_lines) {
      rest.python_ns += scaled(python_ns[line.own_location]);
      continue;
    }
    result.lines.push_back({.location = line.own_location,
                            .function = line.function,
                            .callee = line.callee,
                            .is_users = line.own_location == line.location,
                            .total_ns = scaled(line.weight),
                            .python_ns = scaled(python_ns[line.own_location])});
    rest.total_ns -= result.lines.back().total_ns;
  }
  // Rounding leaves less than a nanosecond for each line.
  if (!result.lines.empty() && rest.total_ns <= std::ssize(result.lines)) {
    result.lines.front().total_ns += rest.total_ns;
  } else {
    result.lines.push_back(std::move(rest));
    std::ranges::stable_sort(result.lines, std::ranges::greater{}, &PythonLine::total_ns);
  }
}

using TimeByStack = std::unordered_map<StackIndex, std::int64_t>;

void add_flame(const Stacks& stacks, const std::string& thread, const TimeByStack& self_ns,
               std::vector<FlameNode>& flame) {
  std::map<StackIndex, std::int64_t> totals_ns{self_ns.begin(), self_ns.end()};
  // A caller comes before its callees, so it is met after all of them.
  for (auto at = std::prev(totals_ns.end()); at->first != no_stack; --at)
    totals_ns[stacks.frames[at->first].caller] += at->second;

  const std::int64_t whole_ns = totals_ns[no_stack];
  std::unordered_map<StackIndex, std::size_t> nodes;
  for (const auto& [stack, total_ns] : totals_ns) {
    if (share_of(total_ns, whole_ns) < thinnest_flame) continue;
    const Frame& frame = stacks.frames[stack];
    const std::size_t parent = stack == no_stack ? 0 : nodes.at(frame.caller);
    nodes[stack] = flame.size();
    if (stack == no_stack) {
      flame.front().total_ns += total_ns;
    } else {
      flame[parent].self_ns -= total_ns;
    }
    flame.push_back({.function = stack == no_stack ? thread : std::string{frame.function},
                     .file = std::string{frame.file},
                     .line = frame.line,
                     .is_users = stack != no_stack && frame.users == stack,
                     .parent = parent,
                     .total_ns = total_ns,
                     .self_ns = total_ns});
  }
}

// Threads of one name, such as a worker's in each epoch, share a flame. The loop's comes first, and
// those that only slept last.
std::vector<FlameNode> flame_of(const LinkedRank& rank, const Coverage& time) {
  struct Thread {
    std::int64_t awake_ns = 0;
    TimeByStack self_ns;
  };
  const std::optional<trace::ThreadId> script = script_thread(rank);
  std::map<std::pair<bool, std::string_view>, Thread> by_name;
  for (const Sample& sample : rank.stacks.samples) {
    const std::int64_t weight_ns = weight_read_in(sample, time);
    if (weight_ns <= 0) continue;
    Thread& thread = by_name[{sample.thread == script, rank.catalog.threads[sample.thread].name}];
    thread.self_ns[sample.stack] += weight_ns;
    if (sample.state != trace::ThreadState::sleeping) thread.awake_ns += weight_ns;
  }
  if (by_name.empty()) return {};
  std::vector<decltype(by_name)::const_pointer> order;
  order.reserve(by_name.size());
  for (const auto& entry : by_name) order.push_back(&entry);
  std::ranges::stable_sort(order, std::ranges::greater{}, [](const auto* entry) {
    return std::pair{entry->first.first, entry->second.awake_ns};
  });
  std::vector<FlameNode> flame{{.function = "all"}};
  for (const auto* entry : order | std::views::take(most_flame_threads)) {
    const auto [is_loop, name] = entry->first;
    const std::string_view unnamed = is_loop ? "the loop" : "other threads";
    add_flame(rank.stacks, std::string{name.empty() ? unnamed : name}, entry->second.self_ns,
              flame);
  }
  return flame;
}

}  // namespace

PythonTime python_time(const LinkedRank& rank) {
  if (rank.stacks.empty()) return {};
  // A job without operators or steps, such as a script that only prepares data, has its samples.
  const Coverage after_warmup = judged_time(rank);
  PythonTime result{.flame = flame_of(rank, after_warmup.parts().empty()
                                                ? Coverage{std::vector{all_time}}
                                                : after_warmup)};
  add_lines(rank, after_warmup, result);
  return result;
}

}  // namespace stepscope::analyzer
