// Why a job's threads wait for a core, and how long its steps would take if they did not.
//
// A thread's time on the run queue is known exactly, but it is not what a cure gives back. A team
// of OpenMP threads loses the time in which any one of them waits, and burns CPU time on switches
// and on spinning for those that wait. A loop that waits for batches loses nothing by its own
// delay. So the time that a step would take is built up from the work that is needed: that of the
// loop without its waste, and that of the workers, each spread over the cores that the cure gives.
#pragma once

#include <cstdint>
#include <optional>

#include "analyzer/link/linked_rank.h"
#include "analyzer/metrics/host/machine.h"

namespace stepscope::analyzer {

// Means over some time. Each is a number of cores or of threads.
struct CoreUse {
  CoreUse(const Machine& machine, const Interval& time);

  double usable() const { return quota ? std::min(allowed, *quota) : allowed; }

  double loop_cpu, loop_delay;  // Of the loop's thread.
  double cpu, system, delay;    // Of its process.
  double switches_per_ns;
  double busy_threads;
  double workers = 0;  // How many processes.
  double workers_cpu, workers_system, workers_delay, workers_busy_threads;
  double peers_cpu;  // Of the job's other processes, such as other ranks.
  double others_cpu, recorder_cpu;
  double allowed, machine_cores;
  double idle, idle_elsewhere;
  std::optional<double> quota;
  double throttled;
};

struct Starvation {
  enum class Cause : std::uint8_t {
    threads,
    workers,
    workers_threads,
    processes,  // Of the job's own, besides the loader's.
    quota,
    affinity,
    neighbour,
  };

  Cause cause{};
  double keeps = 1;  // The share of its time that a step would still take.
  // The threads, workers or cores that the cure has.
  std::int64_t wanted = 0;
  double loader_share = 0;  // Of a step, in which the loop now waits for batches.
};

// Nothing if no cure would give anything, or if the waits came only in passing.
std::optional<Starvation> find_starvation(const LinkedRank& rank, const Machine& machine,
                                          const Interval& time);

}  // namespace stepscope::analyzer
