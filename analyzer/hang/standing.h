// Reduces the sources of one rank to where that rank stands.
#pragma once

#include <span>
#include <vector>

#include "analyzer/hang/hang.h"
#include "trace/model/catalog.h"

namespace stepscope::analyzer {

struct StandingRank {
  enum class State : std::uint8_t {
    unrecorded,  // No standstill says where it is.
    moving,      // It went on after its standstill, or while its flight record was written.
    standing,
    exited,  // Before the others stood still.
  };

  // It may be in a wait that its log does not show. Nobody tells when a collective on a GPU ends,
  // and a host that waits for its GPU spins, at whatever line needs a result.
  bool may_wait_unseen() const {
    return is_in_collective ||
           (stack.doing == Hang::Doing::running && !log.calls.empty() &&
            log.calls.back().progress == trace::LoggedCollective::Progress::unknown);
  }

  std::int64_t rank = 0;
  std::int64_t world_size = trace::absent;
  State state = State::unrecorded;
  bool is_watched = false;        // A recorder saw it stand still.
  bool has_flight_log = false;    // `log` is from a flight record.
  bool needs_proof = false;       // As in its standstill.
  bool is_paused = false;         // In a checkpoint, an evaluation or a compile.
  bool is_in_collective = false;  // By its stack, which may also show a wait for the GPU.
  std::int64_t since_ns = 0;      // Times are Unix times, in `log` too.
  std::int64_t seen_ns = 0;
  std::optional<std::int64_t> last_step;
  Hang::Stack stack;  // Of the thread that holds the rank up, in whichever of its processes.
  trace::CollectiveLog log;
  std::vector<trace::ProcessGroup> groups;  // By name.
};

StandingRank read_standing(const trace::Catalog& catalog, std::int64_t number,
                           std::span<const trace::SourceId> sources);

bool has_only_flight_records(const trace::Catalog& catalog,
                             std::span<const trace::SourceId> sources);

// Its frames, location and function, from one "file(line): function" a line.
Hang::Stack stack_from(std::string_view text);

}  // namespace stepscope::analyzer
