#include "analyzer/metrics/steps/step_counters.h"

#include <algorithm>
#include <map>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

std::vector<StepCounter> step_counters(const LinkedRank& rank) {
  std::map<trace::TextId, std::vector<StepCounter::Value>> by_name;
  std::size_t step = 0;
  for (const trace::CounterSample& sample : rank.events.counters) {
    if (sample.unit != trace::TextId{}) continue;  // It is one of the machine's.
    while (step < rank.steps.size() && rank.steps[step].end_ns() <= sample.time_ns) ++step;
    if (step == rank.steps.size()) break;
    if (sample.time_ns < rank.steps[step].start_ns) continue;
    std::vector<StepCounter::Value>& values = by_name[sample.name];
    if (!values.empty() && values.back().step == step) values.pop_back();
    values.push_back({step, sample.value});
  }
  std::vector<StepCounter> counters;
  counters.reserve(by_name.size());
  for (auto& [name, values] : by_name)
    counters.push_back({std::string{rank.catalog[name]}, std::move(values)});
  std::ranges::sort(counters, {}, &StepCounter::name);
  return counters;
}

}  // namespace stepscope::analyzer
