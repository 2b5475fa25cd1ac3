#pragma once

#include "engine/cuda/cuda_backend.h"
#include "engine/gpu/runtime.h"

namespace stepscope::engine::cuda {

class CudaRuntime final : public gpu::Runtime {
 public:
  explicit CudaRuntime(int device_count) : device_count_{device_count} {}

  int device_count() const override { return device_count_; }
  Backend& backend_on(gpu::Queue) override;

  std::byte* reserve_pinned(int device, std::int64_t bytes) override;
  void release_pinned(int device, std::byte* memory) override;
  void copy_in(gpu::Queue, std::byte* to, const std::byte* from, std::int64_t bytes,
               int other_device) override;
  void copy_to_host(gpu::Queue, std::byte* to, const std::byte* from, std::int64_t bytes) override;

  gpu::Queue make_queue(int device, bool is_urgent) override;
  std::unique_ptr<gpu::Event> make_event(int device, bool is_timed) override;
  bool is_idle(gpu::Queue) override;
  void synchronize(gpu::Queue) override;
  void synchronize_device(int device) override;
  void begin_capture(gpu::Queue) override;
  std::unique_ptr<gpu::CapturedWork> end_capture(gpu::Queue) override;

  gpu::Ring::Id new_ring_id(int device) override;
  std::unique_ptr<gpu::Ring> join_ring(int device, const gpu::Ring::Id&, int rank,
                                       int world_size) override;

 private:
  int device_count_;
  CudaBackend backend_;
};

}  // namespace stepscope::engine::cuda
