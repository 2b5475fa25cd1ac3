// A rank's way to the others' GPUs: NCCL, on a stream of its own.
#pragma once

#include <memory>

#include "engine/distributed/communicator.h"
#include "engine/gpu/runtime.h"

namespace stepscope::distributed {

class GpuLink {
 public:
  // Every rank makes one at the same point. The transport tells them how to find each other.
  GpuLink(Transport& transport, Device device);

  engine::gpu::Queue queue() const { return *queue_; }
  // Queues the collective, to run once its tensor is ready.
  void start(const Collective& collective);
  // Returns when all that was queued has run.
  void finish() const;

 private:
  std::shared_ptr<const engine::gpu::Queue> queue_;
  std::unique_ptr<engine::gpu::Ring> ring_;
};

}  // namespace stepscope::distributed
