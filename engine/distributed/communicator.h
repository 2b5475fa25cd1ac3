#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "engine/distributed/transport.h"
#include "engine/gpu/runtime.h"

namespace stepscope::distributed {

class GpuLink;

struct Collective {
  enum class Kind : std::uint8_t { all_reduce, broadcast, barrier };

  Kind kind = Kind::barrier;
  // All that the ranks must agree on, worded to follow "rank 1 is at".
  std::string description;
  Tensor tensor{};  // Contiguous.
  ReduceOp op = ReduceOp::sum;
  int root = 0;
  std::shared_ptr<engine::gpu::Event> tensor_is_ready{};  // On a GPU; `start` sets it.
  std::int64_t number = 0;                                // From 1; `start` sets it.
};

// Runs collectives on a thread of its own, in the order in which they were started, and records
// them. Before each, the ranks compare what they are about to do.
class Communicator {
 public:
  using Connect = std::unique_ptr<Transport> (*)();

  // Returns when `connect` has run on the new thread, and throws what that throws. Otherwise it
  // leaves the job when the process exits, and must never be destroyed.
  explicit Communicator(Connect connect);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  const Placement& placement() const { return placement_; }
  void set_timeout(std::chrono::duration<double> timeout) { timeout_ = timeout; }

  // Leave the tensor alone until `wait_for` has returned.
  std::future<void> start(Collective collective);
  // Blocks until the collectives are done, in a span of its own, and throws what they threw. Those
  // on a GPU are then only queued, and it makes this thread's stream wait for them.
  void wait_for(std::span<std::future<void>> results);

 private:
  using Task = std::pair<Collective, std::promise<void>>;

  // Ends the thread. After a success it waits for the other ranks, and tells any that still want a
  // collective. After a failure it waits for nobody.
  void close(bool has_succeeded);
  void close_at_exit();
  GpuLink& gpu_link(Device device);
  void serve();
  void run(const Collective& collective);
  void agree_on(const std::string& description, std::chrono::duration<double> timeout);
  void leave();

  Placement placement_;
  pid_t owner_;
  std::atomic<std::chrono::duration<double>> timeout_{std::chrono::minutes{30}};
  std::atomic<bool> has_failed_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> queue_;
  std::int64_t started_ = 0;
  bool is_closing_ = false;
  engine::gpu::Queue gpu_queue_;

  // The thread's own.
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<GpuLink> gpu_link_;
  std::vector<std::size_t> hashes_;
  std::string descriptions_;
  std::string first_error_;
  bool is_in_step_ = true;  // Whether the other ranks know all that this one does of any error.

  std::thread thread_;
};

}  // namespace stepscope::distributed
