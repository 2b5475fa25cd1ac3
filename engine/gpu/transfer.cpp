#include "engine/gpu/transfer.h"

#include "engine/backend/registry.h"
#include "engine/core/tensor_impl.h"
#include "engine/gpu/loading.h"
#include "engine/gpu/streams.h"

namespace stepscope::engine::gpu {
namespace {

Array array_of(const Tensor& tensor) { return {layout_of(tensor), storage_of(tensor).data()}; }

std::byte* start_of(const Tensor& tensor) {
  return storage_of(tensor).data() + layout_of(tensor).offset * size_of(layout_of(tensor).dtype);
}

// A copy on the source's own device, with no gaps between its elements.
Tensor packed(const Tensor& source, const Shape& order, Paging paging, RoleChoice role = {}) {
  const Layout layout = Layout::ordered(layout_of(source).dtype, layout_of(source).shape, order);
  const std::int64_t bytes = layout.numel() * size_of(layout.dtype);
  Tensor copy = make_tensor(
      std::make_shared<Storage>(allocator_for(source.device()), bytes, role, paging), layout);
  if (bytes > 0) backend_for(source.device()).copy(array_of(source), array_of(copy));
  return copy;
}

}  // namespace

void transfer(const Tensor& source, const Tensor& target, TransferOptions options) {
  const Queue from = current_queue(source.device());
  const Queue to = current_queue(target.device());
  const Queue worker = to.is_on_gpu() ? to : from;
  const Shape order = layout_of(target).memory_order();
  const std::int64_t bytes = storage_of(target).bytes();

  // From ordinary pages the driver's copy would make the host wait after all.
  const bool needs_pinning =
      options.non_blocking && !from.is_on_gpu() && !storage_of(source).is_pinned_for_gpu();
  if (from.is_on_gpu()) storage_of(source).note_use(from);
  const Tensor dense =
      needs_pinning || !layout_of(source).is_ordered(order)
          ? packed(source, order, needs_pinning ? Paging::pinned : Paging::ordinary)
          : source;

  wait_for(worker, from);
  if (to.is_on_gpu()) {
    runtime().copy_in(worker, start_of(target), start_of(dense), bytes, from.device);
  } else {
    runtime().copy_to_host(worker, start_of(target), start_of(dense), bytes);
  }
  // Whatever the source's GPU does to it next must come after the copy.
  wait_for(from, worker);

  if (from.is_on_gpu() && to.is_on_gpu()) return;
  if (options.non_blocking) {
    storage_of(to.is_on_gpu() ? dense : target).note_use(worker);
  } else {
    runtime().synchronize(worker);
  }
}

Tensor pinned_copy(const Tensor& source) {
  const Storage& storage = storage_of(source);
  return packed(source, layout_of(source).memory_order(), Paging::pinned,
                {storage.role(), storage.has_declared_role()});
}

}  // namespace stepscope::engine::gpu
