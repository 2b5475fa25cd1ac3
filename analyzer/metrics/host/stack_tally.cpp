#include "analyzer/metrics/host/stack_tally.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "dialects/pytorch/stacks.h"

namespace stepscope::analyzer {

namespace {

std::string_view callee_of(const Stacks& stacks, StackIndex stack, StackIndex owner) {
  std::string_view outermost;
  for (; stack != owner; stack = stacks.frames[stack].caller) {
    const Frame& frame = stacks.frames[stack];
    if (!frame.is_ours && !frame.file.empty() && !pytorch::is_wrapper(frame.function))
      outermost = frame.function;
  }
  return outermost;
}

std::string_view file_name(std::string_view location) {
  return location.substr(location.rfind('/') + 1);
}

}  // namespace

std::string Culprit::describe() const {
  // A profiler's frame has no line, and its place names the function.
  const bool names_function = function.empty() || own_location.ends_with(')');
  std::string text = names_function ? "" : function + "() at ";
  text += file_name(own_location);
  return callee.empty() ? text : text + ", in " + callee + "()";
}

void StackTally::add(StackIndex stack, std::int64_t weight) {
  if (weight <= 0) return;
  weights_[stack] += weight;
  total_ += weight;
}

std::vector<Culprit> StackTally::culprits() const {
  struct Line {
    StackIndex owner = no_stack;
    std::int64_t weight = 0;
    std::map<std::string_view, std::int64_t> by_callee;
  };
  std::map<std::tuple<std::string_view, std::uint32_t, std::string_view>, Line> lines;
  for (const auto& [stack, weight] : weights_) {
    const StackIndex owner =
        stacks_.frames[stack].owner == no_stack ? stack : stacks_.frames[stack].owner;
    const Frame& frame = stacks_.frames[owner];
    Line& line = lines[{frame.file, frame.line, frame.function}];
    line.owner = std::max(line.owner, owner);
    line.weight += weight;
    line.by_callee[callee_of(stacks_, stack, owner)] += weight;
  }
  // A comprehension has a frame of its own, on the line of the function around it.
  std::map<std::string, Culprit> by_place;
  for (const auto& [key, line] : lines) {
    StackIndex named = line.owner;
    while (pytorch::is_nameless(stacks_.frames[named].function) &&
           stacks_.frames[named].caller != no_stack)
      named = stacks_.frames[named].caller;
    const std::string_view function = stacks_.frames[named].function;
    const std::string place = stacks_.place_of(line.owner);
    const std::string users = stacks_.user_location(line.owner);
    Culprit& culprit = by_place[place];
    culprit.location = users.empty() ? place : users;
    culprit.own_location = place;
    culprit.function = pytorch::is_top_level(function) ? "" : function;
    culprit.weight += line.weight;
    for (const auto& [callee, weight] : line.by_callee) {
      if (2 * weight > culprit.weight) culprit.callee = callee;
    }
  }
  std::vector<Culprit> all;
  all.reserve(by_place.size());
  for (auto& [place, culprit] : by_place) all.push_back(std::move(culprit));
  std::ranges::stable_sort(all, std::ranges::greater{}, &Culprit::weight);
  return all;
}

Culprit StackTally::worst() const {
  std::vector<Culprit> all = culprits();
  return all.empty() ? Culprit{} : std::move(all.front());
}

}  // namespace stepscope::analyzer
