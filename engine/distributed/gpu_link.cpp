#include "engine/distributed/gpu_link.h"

#include <fmt/format.h>

#include <stdexcept>

#include "engine/core/tensor_impl.h"
#include "engine/gpu/loading.h"
#include "engine/gpu/streams.h"

namespace stepscope::distributed {

namespace gpu = engine::gpu;

// Urgent, so that a bucket leaves while the backward pass keeps the GPU full.
GpuLink::GpuLink(Transport& transport, Device device)
    : queue_{gpu::borrow_queue(device.index(), gpu::Purpose::urgent)} {
  const Placement placement = transport.placement();
  gpu::Ring::Id id{};
  if (placement.rank == 0) id = gpu::runtime().new_ring_id(device.index());
  transport.broadcast(id, 0);
  ring_ = gpu::runtime().join_ring(device.index(), id, placement.rank, placement.world_size);
}

void GpuLink::start(const Collective& collective) {
  const Tensor& tensor = collective.tensor;
  if (tensor.device().index() != queue_->device) {
    throw std::runtime_error{fmt::format("the tensor is on {}, but this rank has used cuda:{}",
                                         to_string(tensor.device()), queue_->device)};
  }
  if (tensor.numel() == 0) return;
  engine::Storage& storage = engine::storage_of(tensor);
  const std::span data{storage.data() + engine::layout_of(tensor).offset * size_of(tensor.dtype()),
                       static_cast<std::size_t>(tensor.nbytes())};
  storage.note_use(*queue_);
  storage.note_change();
  collective.tensor_is_ready->hold_back(*queue_);
  if (collective.kind == Collective::Kind::all_reduce) {
    ring_->all_reduce(*queue_, data, tensor.dtype(), collective.op);
  } else {
    ring_->broadcast(*queue_, data, collective.root);
  }
}

void GpuLink::finish() const { gpu::runtime().synchronize(*queue_); }

}  // namespace stepscope::distributed
