// A job of too many ranks to hold the events of all. It is analyzed a rank at a time, as `report`
// does it, and the few ranks that are shown are then read again.
#pragma once

#include <set>

#include "inputs/job.h"

namespace stepscope::viewer {

struct LargeJob {
  static constexpr std::size_t most_ranks_of_a_small_one = 16;

  explicit LargeJob(const inputs::Job& job);

  // The events of the `chosen` ranks, of those that the advice names, and of a few notable ones.
  trace::Model read(std::set<std::int64_t> chosen, const trace::Selection& selection,
                    const Progress& progress) const;

  analyzer::Report report;
  bool is_live = false;

 private:
  std::vector<std::filesystem::path> inputs_;
  inputs::FilesByRank files_;
};

}  // namespace stepscope::viewer
