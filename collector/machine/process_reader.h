// Reads one process's times, threads and memory from /proc.
//
// The scheduler's times are exact, but are kept for each thread and end with it. So the reader adds
// up what each thread gains between readings, and takes the time of those that came and went unseen
// from the process's coarser total. A forked child shares its parent's pages until either writes to
// them. Only a walk of the page tables tells how many it still shares, which takes milliseconds, so
// the reader holds that number until it is asked to walk again.
#pragma once

#include <map>

#include "collector/machine/readings.h"

namespace stepscope::machine {

class ProcessReader {
 public:
  struct Process {
    std::int64_t pid = 0;
    bool is_forked = false;        // It has run no program of its own.
    std::int64_t spool_bytes = 0;  // Its spool is no memory of the job's.
    bool has_private_spool = false;
    bool has_begun_earlier = false;  // Its peak of memory may be from before the recording.
  };

  explicit ProcessReader(const Process& process);

  // False if the process has ended or may not be read. `elapsed_ns` is since the last reading.
  bool read(SystemFiles& files, std::int64_t elapsed_ns, Readings& readings);
  void count_shared_pages(SystemFiles& files);

  const Process& process() const { return process_; }
  std::int64_t cpu_ns() const { return all_.cpu_ns + unseen_cpu_ns_; }
  // Of its threads together, since OpenMP may bind each to one core.
  const Cores& allowed_cores() const { return allowed_; }
  bool has_schedule() const { return all_.slices > 0; }

 private:
  struct Schedule {
    std::int64_t ready_ns() const { return cpu_ns + delay_ns; }
    void add(const Schedule& more);

    std::int64_t cpu_ns = 0;
    std::int64_t delay_ns = 0;
    std::int64_t slices = 0;
  };
  struct Thread {
    Schedule seen;
    std::string allowed;  // As the kernel lists it. Empty until the thread has been busy.
  };

  void read_threads(SystemFiles& files, std::int64_t elapsed_ns, Readings& readings);
  void read_memory(std::string_view status, Readings& readings);
  std::optional<std::int64_t> read_peak(std::string_view status);

  Process process_;
  std::string folder_;
  std::optional<std::int64_t> start_ticks_;
  std::map<std::int64_t, Thread> threads_;
  Schedule all_;
  Schedule loop_;
  std::int64_t unseen_cpu_ns_ = 0;
  std::optional<std::int64_t> inherited_bytes_;
  std::optional<std::int64_t> earlier_peak_bytes_;
  std::int64_t seen_peak_bytes_ = 0;
  Cores allowed_;
};

// Reads "0-3,8".
Cores parse_cores(std::string_view list);

}  // namespace stepscope::machine
