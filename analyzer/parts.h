// The parts that a step's time is divided into.
#pragma once

#include <array>
#include <cstdint>

#include "trace/model/vocabulary.h"

namespace stepscope::analyzer {

// What the GPU does, or without one the training loop. From `loader` on, why it does nothing.
enum class Part : std::uint8_t {
  compute,
  communication,  // That no compute overlaps.
  copy,
  untraced,  // Work that was launched and has no record, such as a graph from before the trace.
  loader,
  compile,
  host_sync,
  launch,
  allocator,
  garbage_collection,
  checkpoint,
  evaluation,
  python,  // Python code outside operators, where the trace has its stacks.
  other_host,
};

}  // namespace stepscope::analyzer

template <>
struct stepscope::trace::Spellings<stepscope::analyzer::Part> {
  static constexpr std::array names{"compute",    "exposed_communication",
                                    "copy",       "untraced",
                                    "loader",     "compile",
                                    "host_sync",  "launch",
                                    "allocator",  "garbage_collection",
                                    "checkpoint", "evaluation",
                                    "python",     "other_host"};
};

namespace stepscope::analyzer {

template <class Value>
struct ByPart : std::array<Value, trace::count_of<Part>> {
  Value& operator[](Part part) { return this->at(static_cast<std::size_t>(part)); }
  const Value& operator[](Part part) const { return this->at(static_cast<std::size_t>(part)); }
};

constexpr auto all_parts = [] {
  std::array<Part, trace::count_of<Part>> parts{};
  for (std::size_t index = 0; index < parts.size(); ++index)
    parts[index] = static_cast<Part>(index);
  return parts;
}();

}  // namespace stepscope::analyzer
