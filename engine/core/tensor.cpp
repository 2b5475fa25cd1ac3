#include <stepscope/ops/view.hpp>
#include <stepscope/tensor.hpp>

#include "engine/core/errors.h"
#include "engine/core/tensor_impl.h"
#include "engine/core/tracer.h"

namespace stepscope {
namespace {

// What a compiled function does may depend on a tensor that it only measures.
const engine::Layout& read_layout(const Tensor& tensor) {
  const engine::Layout& layout = tensor.impl().layout;
  if (engine::active_tracer) [[unlikely]]
    engine::active_tracer->note_layout_read(tensor);
  return layout;
}

}  // namespace

const Shape& Tensor::shape() const { return read_layout(*this).shape; }
const Shape& Tensor::strides() const { return read_layout(*this).strides; }
std::int64_t Tensor::numel() const { return read_layout(*this).numel(); }
DType Tensor::dtype() const { return read_layout(*this).dtype; }
Device Tensor::device() const { return impl().storage->device(); }
bool Tensor::is_contiguous() const { return impl().layout.is_contiguous(); }
bool Tensor::is_pinned() const { return impl().storage->is_pinned(); }

std::int64_t Tensor::size(int dim) const {
  if (ndim() == 0) engine::fail<std::out_of_range>("size", "a 0-d tensor has no dim {}", dim);
  return shape()[engine::wrap_dim("size", dim, shape())];
}

Tensor Tensor::operator[](std::int64_t index) const { return select(*this, 0, index); }

Tensor Tensor::detach() const {
  if (engine::active_tracer) [[unlikely]] {
    const auto run = [](auto inputs) { return engine::Tensors{inputs.front().detach()}; };
    return engine::active_tracer->trace({run}, {this, 1}).front();
  }
  return engine::make_tensor(impl().storage, impl().layout);
}

void Tensor::declare_role(MemoryRole role) const {
  engine::graph_break("declare_role");
  impl().storage->declare_role(role);
}

MemoryRole Tensor::role() const { return impl().storage->role(); }

void Tensor::note_replacement() const noexcept {
  // A function that is being traced only moves its local handles about, or it breaks the graph.
  if (impl_->is_captured && !engine::active_tracer) ++impl_->replacements;
}

void Tensor::throw_undefined() { engine::fail("Tensor", "the tensor is undefined"); }

}  // namespace stepscope
