#include "collector/machine/gpu_watch.h"

#include <condition_variable>
#include <mutex>
#include <stdexcept>

#include "collector/machine/gpu_reader.h"
#include "collector/probe/spool/clock.h"
#include "collector/probe/spool/quiet_thread.h"

namespace stepscope::machine {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds shortest_period = 200ms;
constexpr std::chrono::nanoseconds longest_period = 1s;
constexpr auto patience_at_end = 500ms;

GpuWatch::Latest read_one(GpuReader& reader, const std::string& uuid) {
  try {
    Readings readings = reader.read(uuid);
    return {spool::read_clock_ns(CLOCK_MONOTONIC), std::move(readings)};
  } catch (const std::runtime_error& error) {
    return {.problem = error.what()};
  }
}

}  // namespace

struct GpuWatch::Shared {
  // The mutex is never held during a call to NVML.
  void read_until_stopped(GpuReader& reader) {
    std::unique_lock lock{mutex};
    while (!is_stopping) {
      has_new_gpu = false;
      for (auto& [uuid, latest] : gpus) {
        lock.unlock();
        Latest now = read_one(reader, uuid);
        lock.lock();
        latest = std::move(now);
      }
      changed.wait_for(lock, period, [this] { return is_stopping || has_new_gpu; });
    }
  }

  void run(const std::string& library) {
    pthread_setname_np(pthread_self(), "stepscope-nvml");
    std::string failure;
    try {
      GpuReader reader{library};
      read_until_stopped(reader);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    const std::scoped_lock lock{mutex};
    problem = failure;
    has_ended = true;
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::string, Latest> gpus;  // None is ever removed.
  std::chrono::nanoseconds period = shortest_period;
  std::string problem;
  bool has_new_gpu = false;
  bool is_stopping = false;
  bool has_ended = false;
};

GpuWatch::GpuWatch(std::string library)
    : shared_{std::make_shared<Shared>()},
      thread_{spool::start_without_signals<std::thread>(
          [shared = shared_, name = std::move(library)] { shared->run(name); })} {}

GpuWatch::~GpuWatch() {
  std::unique_lock lock{shared_->mutex};
  shared_->is_stopping = true;
  shared_->changed.notify_all();
  if (shared_->changed.wait_for(lock, patience_at_end, [this] { return shared_->has_ended; })) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

GpuWatch::Latest GpuWatch::latest(const std::string& uuid) {
  const std::scoped_lock lock{shared_->mutex};
  if (shared_->has_ended) return {.problem = shared_->problem};
  const auto [found, is_new] = shared_->gpus.try_emplace(uuid);
  if (is_new) {
    shared_->has_new_gpu = true;
    shared_->changed.notify_all();
  }
  return found->second;
}

void GpuWatch::set_period(std::chrono::nanoseconds period) {
  const std::scoped_lock lock{shared_->mutex};
  shared_->period = std::clamp(period, shortest_period, longest_period);
}

}  // namespace stepscope::machine
