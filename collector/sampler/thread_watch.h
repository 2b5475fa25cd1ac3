#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/proc_file.h"
#include "collector/sampler/memory.h"
#include "trace/model/vocabulary.h"

namespace stepscope::sampler {

// Asks the kernel what one thread is doing.
//
// A thread that is blocked shows its system call, which tells a lock from a file. Of one that is
// not, the kernel does not say whether it has a core, and on a small machine we may have just taken
// its core ourselves. But the kernel counts the time that the thread has waited for one. That time
// is kept as a debt, and a thread that could run is said to wait whenever the debt is due. So the
// readings that say so add up to the time that was counted.
class ThreadWatch {
 public:
  struct Reading {
    trace::ThreadState state = trace::ThreadState::unknown;
    Address lock = 0;  // What it sleeps on, if that is a lock or a condition.
  };

  ThreadWatch(pid_t pid, std::int64_t tid, bool keeps_files_open);

  // Whether it may have run since the last call.
  bool has_run(std::int64_t now_ns);
  // Call it just after `has_run`. Nothing if the thread has ended.
  std::optional<Reading> read(std::int64_t now_ns);
  // The time that a reading of `waiting_for_core` has stood for.
  void pay(std::int64_t waited_ns) { debt_ns_ -= waited_ns; }

  // Its time on a core or waiting for one, as of `has_run`.
  std::int64_t busy_ns() const { return counts_.running_ns + counts_.waiting_ns; }
  std::int64_t last_run_ns() const { return last_run_ns_; }

 private:
  struct Counts {
    std::int64_t running_ns = 0;
    std::int64_t waiting_ns = 0;
    std::int64_t turns = 0;

    bool operator==(const Counts&) const = default;
  };

  std::string_view read_file(const ProcFile& kept, const char* name) const;
  Reading runnable(std::int64_t now_ns);
  std::optional<Reading> read_letter(std::int64_t now_ns);
  bool is_file(std::uint64_t descriptor) const;

  std::string folder_;
  ProcFile schedstat_;
  ProcFile syscall_;
  Counts counts_;
  std::int64_t last_run_ns_ = 0;
  std::int64_t debt_ns_ = 0;
  bool was_runnable_ = false;
  bool has_moved_ = true;
};

}  // namespace stepscope::sampler
