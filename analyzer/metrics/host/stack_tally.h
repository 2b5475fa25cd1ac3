// Adds up samples, and names the line of the user's that most of them are on.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

struct Culprit {
  // "log_metrics() at train.py:130, in dumps()", as far as that is known.
  std::string describe() const;

  // The user's line. Where no code of the user's is on the stacks, the innermost one.
  std::string location;
  // The same, or under a trainer the trainer's own line. Culprits differ in this.
  std::string own_location;
  std::string function;  // The one that holds that line. Empty at a file's top level.
  std::string callee;    // The library's function, if any, that does most of the line's work.
  std::int64_t weight = 0;
};

class StackTally {
 public:
  explicit StackTally(const LinkedRank& rank) : stacks_{rank.stacks} {}

  // The weight may be a time, a size or a count.
  void add(StackIndex stack, std::int64_t weight);
  std::int64_t total() const { return total_; }

  // The heaviest first.
  std::vector<Culprit> culprits() const;
  // Of no weight if nothing was added.
  Culprit worst() const;

 private:
  const Stacks& stacks_;
  std::unordered_map<StackIndex, std::int64_t> weights_;
  std::int64_t total_ = 0;
};

}  // namespace stepscope::analyzer
