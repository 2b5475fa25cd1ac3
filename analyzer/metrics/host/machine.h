// The machine's counters of one rank, over any stretch of time.
//
// Readings come at their own pace, which is often slower than that of the steps. Between two of
// them a cumulative amount grows evenly and a level holds. Nothing is assumed of the time before a
// process's first reading or after its last.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analyzer/metrics/host/host_figures.h"
#include "base/intervals.h"
#include "trace/model/events.h"
#include "trace/model/machine_counters.h"

namespace stepscope::analyzer {

class LinkedRank;
using trace::MachineCounter;

// One counter of one process, and of one GPU if it is about one.
struct MachineSeries {
  struct Reading {
    std::int64_t time_ns = 0;
    double value = 0;
  };

  double at(std::int64_t time_ns) const;
  double change(const Interval& time) const { return at(time.end_ns) - at(time.start_ns); }
  // Of a level, or how much an amount grows in a nanosecond. Nothing outside `known`.
  std::optional<double> mean(const Interval& time) const;

  MachineCounter counter{};
  trace::SourceId source{};
  std::int32_t gpu = trace::absent;
  Interval known;                 // From its first reading to its process's last of any counter.
  std::vector<Reading> readings;  // In order, and never empty.
};

class Machine {
 public:
  // The loop's process also has the counters of the surroundings and of the GPUs.
  enum class Of : std::uint8_t { loop, workers, all };

  // It reads all of the rank's counters, so make it once for many questions.
  explicit Machine(const LinkedRank& rank);

  bool has(MachineCounter counter, Of whose = Of::loop) const {
    return !series(counter, whose).empty();
  }
  std::vector<const MachineSeries*> series(MachineCounter counter, Of whose = Of::loop) const;
  // Null if that GPU or, by default, the loop's process has no such counter.
  const MachineSeries* find(MachineCounter counter, std::int32_t gpu = trace::absent) const;

  // These two add up the processes and the GPUs, and give 0 where there is no reading.
  double change(MachineCounter counter, const Interval& time, Of whose = Of::loop) const;
  // Of a level, or how much an amount grows in a nanosecond: for a time, that is a number of cores.
  // It is taken over the part of that time in which the loop's process was read.
  double mean(MachineCounter counter, const Interval& time, Of whose = Of::loop) const;

  // The allowed cores, or the quota if that is less. Nothing if the machine was not recorded.
  std::optional<double> usable_cores(const Interval& time) const;
  // How many of those nobody used but the recorder. Other ranks may count on the same ones.
  std::optional<double> idle_cores(const Interval& time) const;

  // The part of that time in which the loop's process was read.
  Interval known_part_of(const Interval& time) const;

 private:
  std::vector<MachineSeries> series_;  // By counter.
  std::vector<bool> is_worker_;        // By source.
  std::optional<trace::SourceId> loop_;
  Interval known_;
};

// The most that the loop's process had resident, which counts far more than tensors.
std::optional<std::int64_t> peak_of_process(const HostFigures& figures);

// From the first step after warm-up to the end of the last, or else all time.
Interval time_after_warmup(const LinkedRank& rank);

// Those of the loop's process, and with "workers_" before their names the sums of its workers'.
std::vector<MachineFigure> machine_figures(const LinkedRank& rank);

}  // namespace stepscope::analyzer
