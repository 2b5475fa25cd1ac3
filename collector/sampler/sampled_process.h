#pragma once

#include <cstdint>
#include <ctime>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/proc_file.h"
#include "collector/sampler/announcement.h"
#include "collector/sampler/growth_meter.h"
#include "collector/sampler/thread_watch.h"

namespace stepscope::sampler {

// Turns the readings of one Python's threads into samples.
//
// Each thread has one open sample, which the next reading closes and so gives its weight. The cost
// follows the work: a thread that has not run keeps its stack, and its sample only grows longer. A
// process whose threads have all slept for a while costs one look at its CPU clock.
class SampledProcess {
 public:
  // `spare_files` counts how many files the sampler may still keep open.
  SampledProcess(Announcement announcement, std::int64_t& spare_files);
  ~SampledProcess();
  SampledProcess(const SampledProcess&) = delete;
  SampledProcess& operator=(const SampledProcess&) = delete;

  pid_t pid() const { return news_.python->pid; }
  bool has_ended() const { return news_.has_ended; }

  // Threads that hardly ever run are read only if `reads_all`, or if they have the GIL.
  void sample(std::int64_t now_ns, bool reads_all);
  void end(std::int64_t now_ns);

  // If this holds after `sample`, call `measure_growth` a moment later.
  bool awaits_growth() const { return size_before_.has_value(); }
  // Growth counts if it lasts for `lasting_ns`.
  void measure_growth(std::int64_t lasting_ns);
  // Reads the size if growth is being followed that a fall could undo, and says whether it did.
  bool watch_size(std::int64_t now_ns);

  News take_news(std::int64_t now_ns);

 private:
  struct Thread {
    Interpreter::Thread id;
    ThreadWatch watch;
    bool keeps_files = false;
    Interpreter::Trail trail;
    std::optional<Sample> open;
    SharedText name;
    std::int64_t growth = 0;  // The open sample's number in the meter, or 0.
    std::int64_t busy_before_ns = 0;
    bool is_busy = true;
    bool is_torn = false;  // Its latest stack was, so the open sample is older.
    bool is_in_finalizer = false;
  };
  struct Size {
    std::int64_t time_ns;
    std::int64_t bytes;
  };

  bool check_presence(std::int64_t now_ns);
  bool is_dormant(std::int64_t now_ns);
  const std::optional<Interpreter::Status>& status();
  void list_threads(std::int64_t now_ns);
  void rate_threads(std::int64_t now_ns);
  // False if the thread has ended.
  bool sample(Thread& thread, std::int64_t now_ns);
  Interpreter::Outcome read_stack(Thread& thread, const Occasion& occasion, SharedText& stack);
  bool is_collector(const Thread& thread, trace::ThreadState state);
  void repeat(Thread& thread, std::int64_t now_ns);
  void close(Thread& thread, std::int64_t now_ns);
  std::list<Thread>::iterator remove(std::list<Thread>::iterator thread, std::int64_t now_ns);
  Size read_size();

  Announcement announcement_;
  std::int64_t* spare_files_;
  ProcessMemory memory_;
  std::unique_ptr<Interpreter> interpreter_;
  clockid_t cpu_clock_{};
  ProcFile statm_;
  News news_;

  std::list<Thread> threads_;
  std::optional<Interpreter::Status> status_;  // Of this reading, once a thread needs it.
  Address first_thread_ = 0;
  bool needs_listing_ = true;
  std::int64_t readings_ = 0;
  std::int64_t rated_ns_ = 0;
  std::int64_t cpu_ns_ = 0;

  GrowthMeter growth_;
  std::optional<Size> size_before_;
  std::int64_t sampled_ns_ = 0;

  std::vector<Frame> frames_;
  std::string text_;
};

}  // namespace stepscope::sampler
