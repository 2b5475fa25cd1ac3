// The verdict on a job that stands still, as plain data. docs/hangs.md explains each kind.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/model/collective_log.h"
#include "trace/model/job_layout.h"
#include "trace/model/rank_set.h"

namespace stepscope::analyzer {

using trace::RankSet;

// Why no other rule can judge a rank of which there is only a flight record.
constexpr std::string_view only_a_flight_record =
    "a flight record shows only collectives; run the job under stepscope record";

struct Hang {
  enum class Kind : std::uint8_t {
    absent,      // The suspects never came to what the others wait in.
    mismatch,    // Ranks called different things at one number of a group.
    cycle,       // Each rank that is waited for waits for another.
    unrecorded,  // All that is known points at ranks of which there is no record.
    unfinished,  // The suspects issued it, but their part of it does not run or does not end.
    stalled,     // Every rank issued it, and none has finished it.
    alone,       // The suspects stand still, and no rank waits for another.
  };

  enum class Doing : std::uint8_t {
    unknown,
    waiting,  // For other ranks.
    running,  // In native code, without the GIL.
    holding_gil,
    sleeping,  // On a timer, a lock or a socket.
    using_storage,
    waiting_for_batch,
    stopped,
    exited,
  };

  struct Collective {
    trace::LoggedCollective call;
    trace::ProcessGroup group;
    std::string location;  // The user's line that called it, if that is known.
    RankSet callers;       // The ranks that wait in it.
  };

  // The ranks that are in the same place for the same reason.
  struct Stack {
    RankSet ranks;
    bool is_suspect = false;
    Doing doing = Doing::unknown;
    std::string collective;  // The name of the first that they wait in.
    std::string thread;      // Empty for the main one.
    bool is_of_loader_worker = false;
    bool has_left_loop = false;
    // A flight record does not say where a rank is, only where it called its collectives.
    bool is_of_last_call = false;
    std::optional<std::int64_t> exit_status;
    std::string location;  // "train.py:41": the innermost line of the user's.
    std::string function;
    std::vector<std::string> frames;  // "file(line): function", the innermost first.
  };

  Kind kind = Kind::alone;
  RankSet suspects;    // Those that others wait for, and that wait for nobody.
  RankSet waiting;     // For the suspects, or for ranks that do.
  RankSet unrecorded;  // They may be waited for, but no record shows where they are.
  // A Unix time, but in a report it counts from the same moment as all other times.
  std::int64_t since_ns = 0;
  std::optional<std::int64_t> duration_ns;  // Until the stacks were read.
  std::optional<std::int64_t> last_step;
  std::optional<Collective> collective;  // That which is waited in, nearest to the suspects.
  std::vector<Collective> sides;         // Of a mismatch or a cycle. The likeliest fault is first.
  std::vector<Stack> stacks;             // The suspects' come first, then the most ranks.
};

}  // namespace stepscope::analyzer

template <>
struct stepscope::trace::Spellings<stepscope::analyzer::Hang::Kind> {
  static constexpr std::array names{"absent",     "mismatch", "cycle", "unrecorded",
                                    "unfinished", "stalled",  "alone"};
};

template <>
struct stepscope::trace::Spellings<stepscope::analyzer::Hang::Doing> {
  static constexpr std::array names{"unknown",           "waiting",  "running",
                                    "holding-gil",       "sleeping", "using-storage",
                                    "waiting-for-batch", "stopped",  "exited"};
};
