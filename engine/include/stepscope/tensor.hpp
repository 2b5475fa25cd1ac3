#pragma once

#include <stepscope/device.hpp>
#include <stepscope/dtype.hpp>
#include <stepscope/memory.hpp>
#include <stepscope/scalar.hpp>
#include <stepscope/shape.hpp>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace stepscope {

namespace engine {
struct TensorImpl;
}

struct BackwardOptions {
  // Keeps the graph, so that another backward pass can run through it.
  bool retain_graph = false;
};

// A handle to strided data. Copies share the data and the gradient, and a const handle can change
// both. Negative dims count from the end, here and in every operator.
//
// Misuse throws std::invalid_argument, or std::out_of_range for a dim or an index.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(std::shared_ptr<engine::TensorImpl> impl) : impl_{std::move(impl)} {}
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;
  // Only a named handle can be assigned to: `x[0] = y` would write nothing, so it does not compile.
  Tensor& operator=(const Tensor& other) & { return *this = Tensor{other}; }
  Tensor& operator=(Tensor&& other) & noexcept {
    if (impl_ && impl_ != other.impl_) note_replacement();
    impl_ = std::move(other.impl_);
    return *this;
  }

  bool defined() const { return impl_ != nullptr; }
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }

  const Shape& shape() const;
  const Shape& strides() const;
  std::int64_t size(int dim) const;
  int ndim() const { return shape().rank(); }
  std::int64_t numel() const;
  std::int64_t nbytes() const { return numel() * size_of(dtype()); }
  DType dtype() const;
  Device device() const;
  bool is_contiguous() const;
  // Whether its pages are locked in RAM, as by cuda::pin or a loader with `pin_memory`.
  bool is_pinned() const;

  // A view of one row: select(*this, 0, index). Write to it with copy_ or fill_.
  Tensor operator[](std::int64_t index) const;

  // Values on the host, converted to T.
  template <class T = float>
  T item() const {
    const Scalar value = only_value();
    if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, bool>) {
      return static_cast<T>(value.real());
    } else {
      return static_cast<T>(value.integer());
    }
  }
  template <class T = float>
  std::vector<T> to_vector() const {
    using Wide = std::conditional_t<std::is_floating_point_v<T>, float, std::int64_t>;
    using Stored = std::conditional_t<Element<T>, T, Wide>;
    const Tensor host = on_host_as(dtype_of<Stored>());
    const std::span<const Stored> stored = host.values<Stored>();
    return std::vector<T>(stored.begin(), stored.end());
  }

  // The memory of a contiguous CPU tensor. Asking to write counts as a change in place.
  std::span<const std::byte> bytes() const;
  std::span<std::byte> mutable_bytes() const;
  template <Element T>
  std::span<const T> values() const {
    expect_dtype(dtype_of<T>());
    return {reinterpret_cast<const T*>(bytes().data()), static_cast<std::size_t>(numel())};
  }
  template <Element T>
  std::span<T> mutable_values() const {
    expect_dtype(dtype_of<T>());
    return {reinterpret_cast<T*>(mutable_bytes().data()), static_cast<std::size_t>(numel())};
  }

  bool requires_grad() const;
  // Only a floating-point leaf can change its mind.
  Tensor set_requires_grad(bool wanted = true) const;
  bool is_leaf() const;
  // Undefined until a backward pass reaches this leaf.
  Tensor grad() const;
  // An undefined tensor releases the gradient.
  void set_grad(Tensor gradient) const;
  // Adds to the gradient of every leaf that this tensor was computed from.
  void backward(BackwardOptions options = {}) const;
  void backward(const Tensor& gradient, BackwardOptions options = {}) const;
  // A tensor that shares the data and has no history.
  Tensor detach() const;
  // Makes this leaf, and every copy of its handle, use another tensor's data, shape, dtype and
  // device. A declared role carries over, and the gradient and any pruning mask are released.
  void set_data(const Tensor& data) const;

  // The role is the memory's, so views share it. Operators never overrule a declared role.
  void declare_role(MemoryRole role) const;
  MemoryRole role() const;

  // For the engine's own use. Throws if the tensor is undefined.
  engine::TensorImpl& impl() const {
    if (!impl_) throw_undefined();
    return *impl_;
  }
  const std::shared_ptr<engine::TensorImpl>& handle() const { return impl_; }
  bool is_only_handle() const { return impl_.use_count() == 1; }

 private:
  [[noreturn]] static void throw_undefined();
  void note_replacement() const noexcept;
  Scalar only_value() const;
  Tensor on_host_as(DType dtype) const;
  void expect_dtype(DType dtype) const;

  std::shared_ptr<engine::TensorImpl> impl_;
};

// The dtype, the shape and the first values: "f32[2, 2] {1, 2, 3, 4}".
std::string to_string(const Tensor& tensor);
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace stepscope
