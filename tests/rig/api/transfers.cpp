// The runtime's copies and memsets. The host waits only where "API synchronization behavior" in the
// runtime's manual promises that it does.
#include <cuda_runtime_api.h>

#include <cstring>
#include <vector>

#include "tests/rig/machine/memory.h"
#include "tests/rig/machine/streams.h"

using namespace stepscope::rig;

namespace {

struct Place {
  MemoryKind kind;
  int device;

  bool is_device() const { return kind == MemoryKind::device; }
};

Place place_of(const void* first, std::size_t bytes) {
  const Allocation* found = find_allocation(first);
  require(found ? found->holds(first, bytes) : first && !describe_address(first),
          cudaErrorInvalidValue,
          "the range is null, freed, or beyond the bounds of its allocation");
  if (!found) return {MemoryKind::pageable, this_thread().device};
  const bool is_device = found->kind == Allocation::Kind::device;
  return {is_device ? MemoryKind::device : MemoryKind::pinned,
          is_device ? found->device : this_thread().device};
}

cudaMemcpyKind direction_of(Place from, Place to) {
  if (from.is_device()) return to.is_device() ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost;
  return to.is_device() ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost;
}

struct Order {
  cudaStream_t stream = nullptr;
  bool is_async = false;
};

void copy(void* target, const void* source, std::size_t bytes, cudaMemcpyKind claimed,
          Order order) {
  const auto stream = find_stream(order.stream);
  if (bytes == 0) return;
  const Place from = place_of(source, bytes);
  const Place to = place_of(target, bytes);
  const cudaMemcpyKind direction = direction_of(from, to);
  require(claimed == cudaMemcpyDefault || claimed == direction, cudaErrorInvalidValue,
          "the direction does not match the pointers");
  Job job{.activity = {.kind = Activity::Kind::copy,
                       .bytes = bytes,
                       .source = from.kind,
                       .destination = to.kind,
                       .source_device = from.device,
                       .destination_device = to.device,
                       .is_async = order.is_async},
          .run = [=] { std::memmove(target, source, bytes); }};
  // Pageable memory is staged before the call returns, but a graph reads it at each launch.
  const bool is_staged = from.kind == MemoryKind::pageable && to.is_device() && !stream->capture;
  if (is_staged) {
    if (!order.is_async) finish(stream->predecessors());
    const auto* first = static_cast<const std::byte*>(source);
    job.run = [=, staged = std::vector(first, first + bytes)] {
      std::memcpy(target, staged.data(), bytes);
    };
  }
  stream->submit(std::move(job));
  const bool waits = direction == cudaMemcpyHostToHost ||
                     (!order.is_async && !is_staged && direction != cudaMemcpyDeviceToDevice);
  if (waits && !stream->capture) finish(stream->tasks);
}

void fill(void* target, int value, std::size_t bytes, Order order) {
  const auto stream = find_stream(order.stream);
  if (bytes == 0) return;
  const Place to = place_of(target, bytes);
  require(to.kind != MemoryKind::pageable, cudaErrorInvalidValue, "the memory is pageable");
  stream->submit({.activity = {.kind = Activity::Kind::memset,
                               .bytes = bytes,
                               .destination = to.kind,
                               .is_async = order.is_async,
                               .value = value},
                  .run = [=] { std::memset(target, value, bytes); }});
  if (!order.is_async && !to.is_device()) finish(stream->tasks);
}

}  // namespace

cudaError_t cudaMemcpy(void* target, const void* source, size_t bytes, cudaMemcpyKind kind) {
  return api(__func__, [&] { copy(target, source, bytes, kind, {}); });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return api(__func__, [&] { copy(target, source, bytes, kind, {stream, true}); });
}

cudaError_t cudaMemcpyPeerAsync(void* target, int target_device, const void* source,
                                int source_device, size_t bytes, cudaStream_t stream) {
  return api(__func__, [&] {
    require(bytes == 0 || (place_of(target, bytes).device == target_device &&
                           place_of(source, bytes).device == source_device),
            cudaErrorInvalidValue, "the devices do not match the pointers");
    copy(target, source, bytes, cudaMemcpyDeviceToDevice, {stream, true});
  });
}

cudaError_t cudaMemset(void* target, int value, size_t bytes) {
  return api(__func__, [&] { fill(target, value, bytes, {}); });
}

cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t stream) {
  return api(__func__, [&] { fill(target, value, bytes, {stream, true}); });
}
