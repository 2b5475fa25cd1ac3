#include <stepscope/autograd.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/nn/parameter.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/random.hpp>

#include "engine/core/structure.h"
#include "engine/nn/pruning_mask.h"

namespace stepscope::nn {
namespace {

// Values are written in place, so that no scratch tensor ever counts as a parameter.
Tensor allocate(const Shape& shape, const TensorOptions& options = {}) {
  const MemoryRoleScope role{MemoryRole::parameter};
  return empty(shape, options);
}

}  // namespace

Buffer::Buffer(const Tensor& value) : Tensor{value.detach()} {
  declare_role(MemoryRole::parameter);
}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  // There is no old tensor through which a compiled function could learn of the new one.
  if (!defined() && other.defined()) engine::note_structure_change();
  Tensor::operator=(std::move(other));
  return *this;
}

Buffer::Buffer(const Shape& shape, Scalar value)
    : Tensor{allocate(shape, {.dtype = value.dtype()})} {
  fill_(*this, value);
}

Buffer::Buffer(const Buffer& other) : Tensor{other} {
  if (!other.defined()) return;
  const NoGrad no_grad;
  Tensor::operator=(allocate(other.shape(), {.dtype = other.dtype(), .device = other.device()}));
  copy_(*this, other);
  engine::set_pruning_mask(*this, engine::pruning_mask_of(other));
  if (other.requires_grad()) set_requires_grad();
}

Parameter Parameter::full(const Shape& shape, double value) {
  const Tensor values = allocate(shape);
  fill_(values, value);
  return Parameter{values};
}

Parameter Parameter::uniform(const Shape& shape, double bound) {
  const Tensor values = allocate(shape);
  uniform_(values, -bound, bound);
  return Parameter{values};
}

Parameter Parameter::normal(const Shape& shape, double deviation) {
  const Tensor values = allocate(shape);
  normal_(values, 0, deviation);
  return Parameter{values};
}

}  // namespace stepscope::nn
