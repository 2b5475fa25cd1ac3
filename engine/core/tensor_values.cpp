// A tensor's values as the host sees them.
#include <fmt/format.h>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/view.hpp>
#include <stepscope/tensor.hpp>

#include <ostream>

#include "engine/core/errors.h"
#include "engine/core/tensor_impl.h"
#include "engine/core/tracer.h"

namespace stepscope {
namespace {

void expose_to_host(std::string_view operation, const Tensor& tensor) {
  engine::graph_break(operation, "needs a tensor's values on the host");
  if (tensor.device().is_meta()) {
    engine::fail(operation, "{}{} on meta has no data", tensor.dtype(), tensor.shape());
  }
}

std::span<std::byte> memory_of(std::string_view operation, const Tensor& tensor) {
  expose_to_host(operation, tensor);
  if (!tensor.device().is_cpu() || !tensor.is_contiguous()) {
    engine::fail(operation, "needs a contiguous tensor on the cpu, not shape {} strides {} on {}",
                 tensor.shape(), tensor.strides(), tensor.device());
  }
  if (tensor.numel() == 0) return {};
  const std::int64_t start = engine::layout_of(tensor).offset * size_of(tensor.dtype());
  return {engine::storage_of(tensor).data() + start, static_cast<std::size_t>(tensor.nbytes())};
}

template <class T>
std::string join(const std::vector<T>& values) {
  std::string text;
  for (const T value : values) text += fmt::format("{}{}", text.empty() ? "" : ", ", value);
  return text;
}

}  // namespace

std::span<const std::byte> Tensor::bytes() const { return memory_of("bytes", *this); }

std::span<std::byte> Tensor::mutable_bytes() const {
  const std::span<std::byte> memory = memory_of("mutable_bytes", *this);
  impl().storage->note_change();
  return memory;
}

void Tensor::expect_dtype(DType dtype) const {
  if (dtype != this->dtype()) {
    engine::fail("values", "asked for {} from {}{}; to_vector converts", dtype, this->dtype(),
                 shape());
  }
}

Tensor Tensor::on_host_as(DType dtype) const {
  expose_to_host("to_vector", *this);
  return contiguous(to(to(detach(), dtype), Device::cpu()));
}

Scalar Tensor::only_value() const {
  if (numel() != 1) engine::fail("item", "needs one element, not shape {}", shape());
  expose_to_host("item", *this);
  if (is_floating(dtype())) return on_host_as(DType::f32).values<float>().front();
  return on_host_as(DType::i64).values<std::int64_t>().front();
}

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "undefined";
  if (tensor.device().is_meta()) {
    return fmt::format("{}{} on meta", to_string(tensor.dtype()), to_string(tensor.shape()));
  }
  constexpr std::int64_t shown = 16;
  const Tensor first = slice(flatten(tensor.detach()), 0, 0, shown);
  return fmt::format("{}{} {{{}{}}}", to_string(tensor.dtype()), to_string(tensor.shape()),
                     is_floating(tensor.dtype()) ? join(first.to_vector<float>())
                                                 : join(first.to_vector<std::int64_t>()),
                     tensor.numel() > shown ? ", ..." : "");
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << to_string(tensor);
}

}  // namespace stepscope
