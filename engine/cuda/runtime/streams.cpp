// Streams, events and graphs.
#include <cuda_runtime_api.h>

#include <memory>

#include "engine/cuda/check.h"
#include "engine/cuda/runtime/devices.h"
#include "engine/cuda/runtime/plug_in.h"

namespace stepscope::engine::cuda {
namespace {

// A destructor has nobody to tell, and at exit CUDA may have gone first.
template <auto destroy>
struct Destroy {
  void operator()(auto* handle) const {
    if (destroy(handle) != cudaSuccess) cudaGetLastError();
  }
};

bool is_ready(cudaError_t status, std::string_view call) {
  if (status == cudaErrorNotReady) {
    cudaGetLastError();
    return false;
  }
  check(status, call);
  return true;
}

class CudaEvent final : public gpu::Event {
 public:
  CudaEvent(int device, bool is_timed) : device_{device} {
    select_device(device);
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, is_timed ? cudaEventDefault : cudaEventDisableTiming),
          "cudaEventCreateWithFlags");
    event_.reset(event);
  }

  void record(gpu::Queue queue) override {
    select_device(queue.device);
    check(cudaEventRecord(event_.get(), queue.stream), "cudaEventRecord");
  }

  void hold_back(gpu::Queue queue) const override {
    select_device(queue.device);
    check(cudaStreamWaitEvent(queue.stream, event_.get(), 0), "cudaStreamWaitEvent");
  }

  bool is_done() const override {
    select_device(device_);
    return is_ready(cudaEventQuery(event_.get()), "cudaEventQuery");
  }

  void synchronize() const override {
    select_device(device_);
    check(cudaEventSynchronize(event_.get()), "cudaEventSynchronize");
    throw_any_index_fault(device_);
  }

  double milliseconds_since(const gpu::Event& start) const override {
    select_device(device_);
    cudaEvent_t first = static_cast<const CudaEvent&>(start).event_.get();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, first, event_.get()), "cudaEventElapsedTime");
    return milliseconds;
  }

 private:
  int device_;
  std::unique_ptr<CUevent_st, Destroy<cudaEventDestroy>> event_;
};

class CudaGraph final : public gpu::CapturedWork {
 public:
  explicit CudaGraph(cudaGraph_t captured) {
    const std::unique_ptr<CUgraph_st, Destroy<cudaGraphDestroy>> graph{captured};
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph.get(), 0), "cudaGraphInstantiate");
    executable_.reset(executable);
  }

  void launch(gpu::Queue queue) const override {
    select_device(queue.device);
    check(cudaGraphLaunch(executable_.get(), queue.stream), "cudaGraphLaunch");
  }

 private:
  std::unique_ptr<CUgraphExec_st, Destroy<cudaGraphExecDestroy>> executable_;
};

}  // namespace

gpu::Queue CudaRuntime::make_queue(int device, bool is_urgent) {
  select_device(device);
  int least = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "cudaDeviceGetStreamPriorityRange");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, is_urgent ? greatest : 0),
        "cudaStreamCreateWithPriority");
  return {device, stream};
}

std::unique_ptr<gpu::Event> CudaRuntime::make_event(int device, bool is_timed) {
  return std::make_unique<CudaEvent>(device, is_timed);
}

bool CudaRuntime::is_idle(gpu::Queue queue) {
  select_device(queue.device);
  return is_ready(cudaStreamQuery(queue.stream), "cudaStreamQuery");
}

void CudaRuntime::synchronize(gpu::Queue queue) {
  select_device(queue.device);
  check(cudaStreamSynchronize(queue.stream), "cudaStreamSynchronize");
  throw_any_index_fault(queue.device);
}

void CudaRuntime::synchronize_device(int device) {
  select_device(device);
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  throw_any_index_fault(device);
}

// Relaxed, because the allocator may need a new segment, and other threads go on with their work.
void CudaRuntime::begin_capture(gpu::Queue queue) {
  select_device(queue.device);
  check(cudaStreamBeginCapture(queue.stream, cudaStreamCaptureModeRelaxed),
        "cudaStreamBeginCapture");
}

std::unique_ptr<gpu::CapturedWork> CudaRuntime::end_capture(gpu::Queue queue) {
  select_device(queue.device);
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(queue.stream, &graph), "cudaStreamEndCapture");
  return std::make_unique<CudaGraph>(graph);
}

}  // namespace stepscope::engine::cuda
