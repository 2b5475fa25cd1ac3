// Where a process stood while its job made no progress, as the recorder or a flight record saw it.
// It is stored in the source's metadata, and no consumer needs to know a key.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/model/collective_log.h"

namespace stepscope::trace {

struct Source;

// A pause that shows no progress for so long is a hang. NCCL gives up after twice that.
constexpr std::int64_t longest_idle_pause_ns = 300'000'000'000;

struct StandingThread {
  std::int64_t tid = absent;
  std::string name;
  std::string stack;  // One "file(line): function" a line, innermost first.
  ThreadState state = ThreadState::unknown;
  bool holds_gil = false;
  bool is_main = false;  // It runs the training loop, or else is the process's first.

  bool operator==(const StandingThread&) const = default;
};

// Times are on the source's clock.
struct Standstill {
  // A flight record is dumped for many reasons, and only its collectives can show a hang.
  bool is_flight_record = false;
  std::int64_t since_ns = 0;               // When the process was last seen to get on.
  std::int64_t seen_ns = 0;                // When all this was so.
  std::optional<std::int64_t> resumed_ns;  // The job went on after all, so it was no hang.
  std::optional<std::int64_t> last_step;   // The number of the last that ended.
  std::int64_t slowest_step_ns = 0;
  bool is_stopped = false;  // By a signal or a debugger.
  Role pause = Role::none;  // The checkpoint, evaluation, compile or request for a batch it is in.
  std::vector<StandingThread> threads;
  CollectiveLog collectives;
  // The job was outside its training loop, or some rank may have been busy with a long pause. So
  // this is a hang only if the collectives prove that it can never end: the ranks wait for each
  // other, have called different collectives, or wait for a rank that has ended.
  bool needs_proof = false;
  bool has_left_loop = false;  // It has taken steps, and its stack is outside the loop of those.

  bool operator==(const Standstill&) const = default;
};

// It replaces the source's earlier one.
void note_standstill(Source& source, const Standstill& standstill);
void drop_standstill(Source& source);
std::optional<Standstill> read_standstill(const Source& source);
// Also one that is too damaged to have a standstill.
bool is_flight_record(const Source& source);

}  // namespace stepscope::trace
