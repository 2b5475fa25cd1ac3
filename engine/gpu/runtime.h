// What the engine and its CUDA plug-in ask of each other. The plug-in makes the calls into CUDA,
// and the engine decides when. Every method throws if CUDA reports an error.
#pragma once

#include <stepscope/dtype.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/gpu/queue.h"

namespace stepscope::distributed {
enum class ReduceOp : std::uint8_t;
}

namespace stepscope::engine {
class Backend;
}

namespace stepscope::engine::gpu {

// A point in the work of a stream of one GPU. It may be destroyed before the GPU gets there.
class Event {
 public:
  virtual ~Event() = default;

  virtual void record(Queue queue) = 0;
  // What is queued there from now on waits for it. The queue may be another GPU's.
  virtual void hold_back(Queue queue) const = 0;
  virtual bool is_done() const = 0;
  virtual void synchronize() const = 0;
  virtual double milliseconds_since(const Event& start) const = 0;
};

// Captured work, which runs on the addresses that it was captured with.
class CapturedWork {
 public:
  virtual ~CapturedWork() = default;
  virtual void launch(Queue queue) const = 0;
};

// One rank's end of an NCCL communicator. Collectives work in place on the GPU's memory.
class Ring {
 public:
  using Id = std::array<std::byte, 128>;

  virtual ~Ring() = default;

  // `dtype` is f32 or i64, and `op` is not the mean.
  virtual void all_reduce(Queue queue, std::span<std::byte> data, DType dtype,
                          distributed::ReduceOp op) = 0;
  virtual void broadcast(Queue queue, std::span<std::byte> data, int root) = 0;
};

class Runtime {
 public:
  virtual int device_count() const = 0;
  // Its kernels go to this queue, until this thread asks again.
  virtual Backend& backend_on(Queue queue) = 0;

  // Host memory that every GPU can copy from and to while the host goes on. Null if there is none.
  virtual std::byte* reserve_pinned(int device, std::int64_t bytes) = 0;
  virtual void release_pinned(int device, std::byte* memory) = 0;

  // One end is on the queue's GPU, and the other on `other_device` or, if that is negative, the
  // host.
  virtual void copy_in(Queue queue, std::byte* to, const std::byte* from, std::int64_t bytes,
                       int other_device) = 0;
  virtual void copy_to_host(Queue queue, std::byte* to, const std::byte* from,
                            std::int64_t bytes) = 0;

  // It does not wait for the default stream, and is never destroyed.
  virtual Queue make_queue(int device, bool is_urgent) = 0;
  virtual std::unique_ptr<Event> make_event(int device, bool is_timed) = 0;
  virtual bool is_idle(Queue queue) = 0;
  // These, and an event's, throw std::out_of_range if a kernel has met a bad index.
  virtual void synchronize(Queue queue) = 0;
  virtual void synchronize_device(int device) = 0;

  virtual void begin_capture(Queue queue) = 0;
  // The capture ends even if this throws.
  virtual std::unique_ptr<CapturedWork> end_capture(Queue queue) = 0;

  virtual Ring::Id new_ring_id(int device) = 0;
  // Returns when every rank has joined.
  virtual std::unique_ptr<Ring> join_ring(int device, const Ring::Id& id, int rank,
                                          int world_size) = 0;

 protected:
  ~Runtime() = default;
};

struct EngineServices {
  // Temporary memory for work on this thread's current stream of the GPU.
  std::shared_ptr<std::byte> (*scratch)(int device, std::int64_t bytes);
};

// The plug-in's one entry. Its number changes with this interface and with Backend. If there is no
// GPU to use, it throws std::runtime_error with the reason.
extern "C" [[gnu::visibility("default")]] Runtime* stepscope_cuda_runtime_1(
    const EngineServices* services);

}  // namespace stepscope::engine::gpu
