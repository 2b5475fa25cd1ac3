#include "analyzer/link/host/loop_samples.h"

#include <algorithm>

#include "analyzer/link/steps/steps.h"

namespace stepscope::analyzer {

std::optional<trace::ThreadId> script_thread(const LinkedRank& rank) {
  if (rank.stacks.empty()) return std::nullopt;
  std::vector<std::int64_t> weights_ns(rank.loop_threads.size());
  for (const Sample& sample : rank.stacks.samples) {
    const auto thread = static_cast<std::size_t>(sample.thread);
    if (rank.loop_threads[thread] && sample.stack != no_stack)
      weights_ns[thread] += sample.weight_ns;
  }
  const auto most = std::ranges::max_element(weights_ns);
  if (most == weights_ns.end() || *most == 0) return std::nullopt;
  return static_cast<trace::ThreadId>(most - weights_ns.begin());
}

Coverage judged_time(const LinkedRank& rank) {
  Coverage time;
  for (const trace::Step& step : steps_after_warmup(rank)) time.add(interval_of(step));
  return time.parts().empty() ? rank.steady : time;
}

std::int64_t weight_read_in(const Sample& sample, const Interval& time) {
  if (sample.count <= 0 || sample.is_folded()) return sample.weight_in(time);
  // The readings of a thread that has not run lie about evenly.
  const std::int64_t period_ns = std::max<std::int64_t>(sample.weight_ns / sample.count, 1);
  const auto readings_before = [&](std::int64_t time_ns) {
    const std::int64_t since_ns =
        std::clamp(time_ns, sample.time.start_ns, sample.time.end_ns + 1) - sample.time.start_ns;
    return std::min((since_ns + period_ns - 1) / period_ns, sample.count);
  };
  return (readings_before(time.end_ns) - readings_before(time.start_ns)) * period_ns;
}

std::int64_t weight_read_in(const Sample& sample, const Coverage& time) {
  std::int64_t weight_ns = 0;
  for (const Interval& part : time.parts_in(sample.time)) weight_ns += weight_read_in(sample, part);
  return weight_ns;
}

}  // namespace stepscope::analyzer
