#include <fmt/base.h>

#include <algorithm>
#include <span>
#include <stdexcept>
#include <string>

#include "samples/faults/fault.h"

using namespace samples;
using namespace samples::faults;

namespace {

const Fault* find_fault(std::string_view rule) {
  const auto found = std::ranges::find(all_faults(), rule, &Fault::rule);
  return found == all_faults().end() ? nullptr : &*found;
}

// Each fault has its own, so they are needed before the command line is parsed.
Options defaults_for(std::span<char*> words) {
  Fault named{};
  for (const char* word : words) {
    if (const Fault* fault = find_fault(word)) named = *fault;
  }
  return {.steps = named.steps, .batch = named.batch};
}

}  // namespace

int main(int argc, char** argv) try {
  std::string rule;
  bool fixed = false;
  bool lists = false;
  const Options options =
      parse_options(argc, argv, "Trains with the one fault that a rule finds, or with its cure.",
                    defaults_for({argv, argv + argc}),
                    {{"rule", &rule, "The rule whose fault to show"},
                     {"--fixed", &fixed, "Run the cure"},
                     {"--list", &lists, "Name the rules that have a fault here"}});
  if (lists) {
    for (const Fault& fault : all_faults()) fmt::println("{}", fault.rule);
    return 0;
  }
  const Fault* fault = find_fault(rule);
  if (fault == nullptr) {
    throw std::runtime_error{(rule.empty() ? "name a rule" : "no fault is named " + rule) +
                             "; --list names them"};
  }
  if (options.compiles || !options.save.empty() || options.autocast != stepscope::DType::f32) {
    throw std::runtime_error{"a fault takes no --compile, --save or 16-bit --precision"};
  }
  fault->train({.options = options, .fixed = fixed}).print_median_step();
} catch (const std::exception& error) {
  return fail(error);
}
