#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "trace/merge/parts.h"

namespace stepscope::trace {

// Tells the attempts of a job apart, where a launcher or a scheduler has started it anew, and takes
// the ranks from all but one of them.
//
// A new attempt shows in a rank that has a second process after its first has ended. The n-th
// process of each rank is of the n-th attempt, so no clocks of different hosts are compared, except
// for a rank that some attempts lack. All sources are added before any is settled, so that the
// ranks agree though they are read one by one. Only the ranks' own processes are kept.
//
// Runs that each came to their end, with the same ranks on the same hosts, are no attempts. They
// are successive captures of one job, and all count.
class Attempts {
 public:
  // A source may come again.
  void add(const Source& source);
  // Leaves a source its rank if it is of the attempt that is judged, and else notes its attempt.
  void settle(Source& source);
  bool are_several();
  std::size_t judged();
  // Counted from 0. Empty if there is only one, or the source is of none.
  std::optional<std::size_t> attempt_of(const Source& source);

 private:
  struct Life {
    std::string recording;
    std::string host;
    std::int64_t rank = 0;
    std::int64_t world_size = absent;
    std::int64_t start_ns = 0;  // As Unix times.
    std::int64_t end_ns = 0;
    std::int64_t steps = 0;
    bool ended_well = false;
    bool was_cut_short = false;
    bool stands_still = false;
    std::size_t attempt = 0;
  };

  static bool follows(const Life& earlier, const Life& later);
  static void number(std::vector<Life*>& of_rank);
  static bool has_only_repeats(std::span<Life* const> of_rank);
  void choose();

  std::map<std::tuple<std::string, std::int64_t, std::int64_t>, Life>
      lives_;  // By recording first.
  std::size_t count_ = 0;
  std::optional<std::size_t> judged_;  // Empty until it is chosen.
};

// The same for a profiler's traces, which tell nothing of their processes: there a rank of a
// distributed job has begun anew if the numbers of its steps do, in another process.
void drop_other_attempts(const Catalog& catalog, std::vector<Part>& parts);

}  // namespace stepscope::trace
