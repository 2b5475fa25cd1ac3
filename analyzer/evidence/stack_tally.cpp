#include "analyzer/evidence/stack_tally.h"

#include <algorithm>
#include <map>

#include "dialects/pytorch/stacks.h"

namespace stepscope::analyzer {

std::string Culprit::describe() const {
  std::string text = function.empty() ? location : function + "() at " + location;
  if (!callee.empty() && callee_location != location) text += ", in " + callee + "()";
  return text;
}

void StackTally::add(StackIndex stack, std::int64_t weight) {
  if (weight <= 0) return;
  weights_[stack] += weight;
  total_ += weight;
}

std::vector<Culprit> StackTally::culprits() const {
  std::map<std::string, Culprit> by_place;
  for (const auto& [stack, weight] : weights_) {
    const StackIndex users = stacks_.frames[stack].users;
    const StackIndex named = users == no_stack ? stack : users;
    Culprit& culprit = by_place[stacks_.place_of(named)];
    culprit.location = stacks_.place_of(named);
    if (!pytorch::is_top_level(stacks_.frames[named].function))
      culprit.function = stacks_.frames[named].function;
    culprit.weight += weight;
  }
  std::vector<Culprit> all;
  for (auto& [place, culprit] : by_place) all.push_back(std::move(culprit));
  std::ranges::stable_sort(all, std::ranges::greater{}, &Culprit::weight);
  return all;
}

Culprit StackTally::worst() const {
  std::vector<Culprit> all = culprits();
  return all.empty() ? Culprit{} : std::move(all.front());
}

StackTally tally_loop(const LinkedRank& rank, const Coverage& time) {
  StackTally tally{rank};
  for (const Sample& sample : rank.stacks.samples) {
    if (!rank.loop_threads[static_cast<std::size_t>(sample.thread)]) continue;
    // A single reading tells only of its own moment.
    const bool was_taken_then = time.contains(sample.time.start_ns);
    tally.add(sample.stack, sample.count == 1 && !sample.is_folded()
                                ? (was_taken_then ? sample.weight_ns : 0)
                                : sample.weight_in(time));
  }
  return tally;
}

}  // namespace stepscope::analyzer
