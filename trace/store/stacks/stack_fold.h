// Adds up samples of stacks. The size limit and the reading of a long trace both do so.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "trace/model/events.h"

namespace stepscope::trace {

// Whether its figures agree with each other, and are small enough to be added up.
bool is_sound(const StackSample& sample);

// The samples of one thread, stack, state and flags in one cell become one row. That has the sums
// of their weights, counts and growths, and lasts from the start of the first to the end of the
// last. The caller says which cell of time a sample is in.
class StackFold {
 public:
  struct Row {
    StackSample sample;
    std::int64_t cell = 0;
  };

  void add(const Row& row);
  // In order of their start.
  std::vector<Row> finish() &&;

 private:
  struct Key {
    std::int64_t cell;
    std::uint64_t thread_and_stack;
    unsigned state_and_flags;

    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const;
  };

  std::unordered_map<Key, std::size_t, Hash> places_;
  std::vector<Row> rows_;
};

}  // namespace stepscope::trace
