#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "collector/sampler/sample.h"
#include "trace/model/sink.h"

namespace stepscope::recorder {

// Gives the samples of a job's Pythons to the sources of its trace.
//
// A Python is sampled from its start, but has a source only once it loads the probe, if ever. So
// its samples wait for that, and those from before then get negative times. A helper that does not
// load the probe gives its threads, with its own pid, to its nearest ancestor that has a source.
// Only a Python in a job that has no source at all gets one for its samples.
class StackRecorder {
 public:
  struct Owner {
    trace::SourceId source{};
    pid_t pid = 0;
    std::int64_t zero_ns = 0;  // The source's time 0, on the monotonic clock.
    // While its spool is read: the thread with that id in the system, as its spans know it.
    std::function<trace::ThreadId(std::int64_t)> find_thread;
  };
  struct Hooks {
    std::function<Owner(pid_t)> add_source;  // For a Python that has no other.
    std::function<void(std::string_view)> tell_problem;
    // After each sample, with the size of its stack if that is a new text.
    std::function<void(std::size_t)> after_sample;
  };

  StackRecorder(trace::Sink& sink, Hooks hooks) : sink_{&sink}, hooks_{std::move(hooks)} {}

  // As a process's spool is opened, and before its reader goes.
  void add_owner(Owner owner);
  void retire_owner(trace::SourceId source, std::int64_t now_ns);
  void see_step(const trace::Step& step);

  void take(std::vector<sampler::News> news, std::int64_t now_ns);
  // What a Python does after this time, on the monotonic clock, is left out.
  void end_at(std::int64_t time_ns) { end_ns_ = time_ns; }
  // Once all Pythons have ended, and no more owners will come.
  void finish();

  bool has_samples() const { return has_samples_; }
  // About as long as the slower of the latest steps. 0 before the first.
  std::int64_t step_ns() const { return step_ns_; }

 private:
  struct Home {
    Owner owner;
    bool has_steps = false;
    std::optional<std::int64_t> retired_ns;
    std::int64_t read_stacks = 0;
    std::int64_t torn_stacks = 0;
    std::int64_t noted_stacks = 0;
    std::int64_t added_threads = 0;
    std::optional<trace::ThreadId> further_threads;
  };
  struct Track {
    sampler::News waiting;
    std::shared_ptr<Home> home;
    std::unordered_map<std::int64_t, trace::ThreadId> threads;
    sampler::SharedText last_stack;  // Of its main thread, while its home is its own.
  };

  std::shared_ptr<Home> own_home(const sampler::Python& python) const;
  std::shared_ptr<Home> find_host(const Track& track, std::int64_t now_ns, bool is_urgent);
  void settle(std::int64_t now_ns, bool is_urgent);
  void write(Track& track);
  trace::ThreadId thread_of(Track& track, const sampler::Sample& sample);
  void note_last_stacks();
  void count_torn(Home& home, const sampler::News& news);

  trace::Sink* sink_;
  Hooks hooks_;
  std::map<pid_t, std::shared_ptr<Home>> homes_;
  std::map<trace::SourceId, std::shared_ptr<Home>> retirable_;
  std::shared_ptr<Home> first_home_;  // It stands in where no ancestor has a source.
  std::map<const sampler::Python*, Track> tracks_;
  // Of Pythons that have ended, until it is known how.
  std::map<trace::SourceId, sampler::SharedText> last_stacks_;
  std::size_t waiting_bytes_ = 0;
  std::int64_t step_ns_ = 0;
  std::int64_t end_ns_ = std::numeric_limits<std::int64_t>::max();
  bool has_samples_ = false;
};

}  // namespace stepscope::recorder
