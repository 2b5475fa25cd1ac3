// Records the machine's counters for the processes of a job.
//
// All processes are read in one round, so that their times can be held against those of the cores.
// Rounds come as often as they are polled for while a run is young, so that one of under a second
// gets enough, and then slow down to one a second. What is written slows down further, to once a
// minute; a process that ends gets its last reading written. The first step makes a run young
// again, however long its start-up took. Whatever the age, rounds wait while they have used more
// than their share of a core.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "collector/machine/cgroup.h"
#include "collector/machine/core_ledger.h"
#include "collector/machine/counter_writer.h"
#include "collector/machine/gpu_watch.h"
#include "collector/machine/nvml.h"
#include "collector/machine/process_reader.h"
#include "trace/model/sink.h"

namespace stepscope::machine {

struct WatchOptions {
  // Gets each reason for something to go unrecorded, once.
  std::function<void(std::string_view)> tell_omission;
  std::string root;  // Of /proc, /sys and /dev.
  std::string nvml_library = nvml::library_name;
  // Rounds may take one part in so many of a core, and so may walks of page tables.
  std::int64_t parts_of_a_core = 500;
};

class MachineWatch {
 public:
  struct Subject {
    ProcessReader::Process process;
    trace::SourceId source{};
    std::int64_t origin_ns = 0;  // CLOCK_MONOTONIC at the source's time 0.
    // Its main thread, which is asked for only once there is something to write.
    std::function<trace::ThreadId()> thread;
  };

  explicit MachineWatch(trace::Sink& sink, WatchOptions options = {});

  void add(Subject subject);
  // Writes what is held of that process.
  void remove(trace::SourceId source);
  // Reads all if that is due. `now_ns` is CLOCK_MONOTONIC.
  void poll(std::int64_t now_ns);

 private:
  struct Watched {
    Subject subject;
    ProcessReader reader;
    CounterWriter writer;
    CoreLedger cores;
    std::string membership;  // Of cgroups.
    std::optional<std::int64_t> read_ns;
    std::optional<std::int64_t> written_ns;
    std::int64_t counted_ns = 0;  // When its shared pages were.
    std::int64_t gained_cpu_ns = 0;
  };
  // Lets some work take a share of a core, and save up a little.
  struct Allowance {
    void run_if_due(std::int64_t now_ns, const std::function<void()>& work);

    std::int64_t parts_of_a_core = 0;
    std::optional<std::int64_t> due_ns;
  };

  trace::Source& source_of(const Watched& each) const;
  bool is_worker(const Watched& each) const;
  std::int64_t write_period_ns(std::int64_t now_ns) const;
  void read_all(std::int64_t now_ns);
  void read_process(Watched& each, std::int64_t now_ns);
  void read_surroundings(std::int64_t now_ns, std::span<const CoreLedger::Use> job);
  const Readings& limits_of(const Watched& each, std::map<std::string, Readings>& known);
  void read_gpus(Watched& each, std::int64_t now_ns);
  void count_shared_pages(std::int64_t now_ns);
  void omit(const Watched& each, trace::HealthCause cause, const std::string& message);

  trace::Sink* sink_;
  WatchOptions options_;
  SystemFiles files_;
  std::map<trace::SourceId, Watched> watched_;
  std::map<std::string, Cgroup> cgroups_;  // By membership.
  std::unique_ptr<GpuWatch> gpus_;         // Null until a process uses a GPU.
  std::set<std::pair<trace::HealthCause, std::int64_t>> omitted_;  // With the rank.
  std::optional<std::int64_t> born_ns_;
  std::optional<std::int64_t> read_ns_;
  IdleTimes idle_;
  std::int64_t recorder_ns_ = 0;
  Allowance rounds_{options_.parts_of_a_core};
  Allowance walks_{options_.parts_of_a_core};
  bool has_seen_steps_ = false;
};

// Why this machine's counters cannot be read, or nothing.
std::string why_unreadable();

}  // namespace stepscope::machine
