#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <thread>
#include <vector>

#include "collector/sampler/announcement.h"
#include "collector/sampler/sample.h"

namespace stepscope::sampler {

constexpr int default_rate_hz = 100;
constexpr int highest_rate_hz = 1000;

// Samples every Python that announces itself in a folder, on a thread of its own.
//
// The period is jittered, so that it cannot lock onto the step. While that costs little, every
// thread is read at every tick. Beyond about a hundredth of a core, the processes that do not lead
// and the threads that hardly run are read at every second tick, then at every fourth, and so on.
// Where many processes lead, they have a budget of their own in the same way.
// A sample's weight is the time until the thread's next, so its share of the time stays right.
class Sampler {
 public:
  Sampler(std::filesystem::path folder, int rate_hz);
  ~Sampler() { stop(); }
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  // The processes whose time matters most, and how long their steps take, or 0.
  void guide(std::vector<pid_t> leaders, std::int64_t step_ns);

  // It is a fraction of a second behind until `stop`, which ends all Pythons' samples.
  std::vector<News> take_news();
  void stop();
  // Those that it has taken from the folder, for others who read the Pythons.
  std::vector<Announcement> take_announced();

 private:
  class Worker;

  std::mutex mutex_;
  std::vector<pid_t> leaders_;
  std::vector<News> news_;
  std::vector<Announcement> announced_;
  std::size_t waiting_bytes_ = 0;
  std::condition_variable stop_asked_;
  bool is_stopping_ = false;
  std::atomic<std::int64_t> step_ns_ = 0;
  std::thread thread_;
};

}  // namespace stepscope::sampler
