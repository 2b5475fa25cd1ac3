// What the ranks' collectives cost in the steps after warm-up, and who waited for whom.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/model/vocabulary.h"

namespace stepscope::analyzer {

struct CollectiveTime {
  std::int64_t count = 0;
  std::int64_t total_ns = 0;
  // Only those that were found on another rank too can be split.
  std::int64_t matched = 0;
  std::int64_t waiting_ns = 0;  // Until the last rank had come.
  std::int64_t transfer_ns = 0;
};

struct RankCommunication : CollectiveTime {
  struct Wait {
    std::int64_t rank = 0;
    std::int64_t waiting_ns = 0;
  };

  std::optional<std::int64_t> clock_skew_ns;  // How far its clock is ahead of the first rank's.
  std::vector<Wait> waited_for;               // The few longest, in that order.
  std::int64_t kept_waiting_ns = 0;           // The waits of all other ranks for this one.
  // The waits that began with it, also those that other ranks passed on from group to group.
  std::int64_t caused_waiting_ns = 0;
  std::optional<std::int64_t> held_up_by;  // The rank with which most of its own waits began.
  // Its time in collectives that a rank with no trace took part in, which cannot be split.
  std::int64_t unexplained_ns = 0;
  std::string host;
};

// What the ranks of a group divide among them.
enum class Axis : std::uint8_t { unknown, data, tensor, pipeline, expert, context };

// All calls of one name, group and size, summed over the ranks.
struct CollectiveTotal : CollectiveTime {
  std::string name;
  std::string group;
  std::string ranks;  // "0-7". Empty if they are not known.
  Axis axis = Axis::unknown;
  std::optional<std::int64_t> bytes;
  // What each link carries in a typical transfer, as NCCL's tests count it.
  std::optional<double> bus_bytes_per_second;
};

// The groups that divide the job in one way.
struct Dimension {
  Axis axis = Axis::unknown;
  std::int64_t size = 0;            // The ranks in each.
  bool is_sharded = false;          // Its ranks also divide the weights, as under FSDP.
  bool is_inferred = false;         // From what the groups send, where the job does not say.
  std::vector<std::string> groups;  // The ranks of each.
};

struct JobFigures {
  std::optional<std::int64_t> world_size;
  std::int64_t missing_ranks = 0;  // Of those, how many no input holds.
  std::int64_t hosts = 0;          // That the inputs name.
  std::vector<Dimension> shape;
  std::vector<CollectiveTotal> collectives;  // Most time first.
  std::vector<std::string> lacks;  // What the comparison of the ranks lacks, in sentences.
};

}  // namespace stepscope::analyzer

template <>
struct stepscope::trace::Spellings<stepscope::analyzer::Axis> {
  static constexpr std::array names{"unknown", "data", "tensor", "pipeline", "expert", "context"};
};
