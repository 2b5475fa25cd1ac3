#include <stepscope/creation.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/view.hpp>

#include <algorithm>
#include <cmath>
#include <variant>

#include "engine/core/dispatch.h"
#include "engine/core/tracer.h"
#include "engine/ops/map.h"
#include "engine/ops/source.h"

namespace stepscope {
namespace engine {
namespace {

// Nothing, one value everywhere, or a sequence.
using Contents = std::variant<std::monostate, Scalar, Sequence>;

class Create final : public Operator {
 public:
  Create(const OperatorName& name, const Shape& shape, DType dtype, const Contents& contents)
      : Operator{name}, shape_{shape}, dtype_{dtype}, contents_{contents} {}

  Layouts infer(LayoutSpan) const override { return {Layout::contiguous(dtype_, shape_)}; }

  void run(Backend& backend, Arrays, Arrays outputs) const override {
    if (const auto* value = std::get_if<Scalar>(&contents_)) backend.copy(*value, outputs.front());
    if (const auto* sequence = std::get_if<Sequence>(&contents_)) {
      backend.generate(*sequence, outputs.front());
    }
  }

 private:
  Shape shape_;
  DType dtype_;
  Contents contents_;
};

Tensor create(const OperatorName& name, const Shape& shape, const Contents& contents, DType dtype,
              const TensorOptions& options) {
  const auto op = std::make_shared<Create>(name, shape, options.dtype.value_or(dtype), contents);
  const Tensors outputs = dispatch(op, {}, options.device);
  return outputs.front().set_requires_grad(options.requires_grad);
}

}  // namespace

Tensor generate(const OperatorName& name, const Shape& shape, const Sequence& sequence, DType dtype,
                const TensorOptions& options) {
  return create(name, shape, sequence, dtype, options);
}

}  // namespace engine

using engine::create;
using engine::fail;
using engine::OperatorName;
using engine::options_like;

Tensor empty(const Shape& shape, const TensorOptions& options) {
  static const OperatorName name{"empty"};
  return create(name, shape, {}, DType::f32, options);
}

Tensor zeros(const Shape& shape, const TensorOptions& options) {
  static const OperatorName name{"zeros", STEPSCOPE_ROLE_FILL};
  return create(name, shape, Scalar{0.0}, DType::f32, options);
}

Tensor ones(const Shape& shape, const TensorOptions& options) {
  static const OperatorName name{"ones", STEPSCOPE_ROLE_FILL};
  return create(name, shape, Scalar{1.0}, DType::f32, options);
}

Tensor full(const Shape& shape, Scalar value, const TensorOptions& options) {
  static const OperatorName name{"full", STEPSCOPE_ROLE_FILL};
  const DType dtype = options.dtype.value_or(value.dtype());
  return create(name, shape, engine::filler_for(dtype, value), dtype, options);
}

Tensor empty_like(const Tensor& model, const TensorOptions& options) {
  return empty(model.shape(), options_like(model, options));
}

Tensor zeros_like(const Tensor& model, const TensorOptions& options) {
  return zeros(model.shape(), options_like(model, options));
}

Tensor ones_like(const Tensor& model, const TensorOptions& options) {
  return ones(model.shape(), options_like(model, options));
}

Tensor full_like(const Tensor& model, Scalar value, const TensorOptions& options) {
  return full(model.shape(), value, options_like(model, options));
}

Tensor arange(Scalar start, Scalar end, Scalar step, const TensorOptions& options) {
  static const OperatorName name{"arange", STEPSCOPE_ROLE_FILL};
  const DType dtype = promote_types(promote_types(start.dtype(), end.dtype()), step.dtype());
  // A long double holds every i64, so large bounds that are close together still differ.
  const long double steps =
      is_floating(dtype)
          ? (end.real() - start.real()) / step.real()
          : (static_cast<long double>(end.integer()) - start.integer()) / step.real();
  const bool is_countable = steps >= 0 && steps < 0x1p62;
  if (!is_countable) {
    fail(name.text(), "cannot go from {} to {} in steps of {}", start.real(), end.real(),
         step.real());
  }
  return create(name, {static_cast<std::int64_t>(std::ceil(steps))},
                engine::Sequence{.start = start, .scale = step}, dtype, options);
}

Tensor arange(Scalar end, const TensorOptions& options) { return arange(0, end, 1, options); }

Tensor linspace(double start, double end, std::int64_t steps, const TensorOptions& options) {
  static const OperatorName name{"linspace", STEPSCOPE_ROLE_FILL};
  const double spacing = steps > 1 ? (end - start) / static_cast<double>(steps - 1) : 0;
  return create(name, {steps}, engine::Sequence{.start = start, .scale = spacing}, DType::f32,
                options);
}

Tensor eye(std::int64_t size, const TensorOptions& options) {
  static const OperatorName name{"eye"};
  const engine::Composite scope{name, {}};
  const Tensor matrix = zeros({size, size}, {options.dtype, options.device});
  fill_(slice(flatten(matrix), 0, 0, size * size, size + 1), 1);
  return matrix.set_requires_grad(options.requires_grad);
}

Tensor from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype,
                  const TensorOptions& options) {
  static const OperatorName name{"tensor", STEPSCOPE_ROLE_COPY};
  const engine::OperatorScope scope{name};
  if (std::ssize(bytes) != shape.numel() * size_of(dtype)) {
    engine::reject("{} bytes, or {} values, do not fill {}{}", bytes.size(),
                   std::ssize(bytes) / size_of(dtype), dtype, shape);
  }
  if (options.device == Device::meta() || MetaScope::is_active()) {
    return create(name, shape, {}, dtype, options);
  }
  engine::graph_break(name.text(), "takes values from the host");
  const Tensor host = create(name, shape, {}, dtype, {});
  if (dtype == DType::boolean) {  // Kernels rely on every bool being 0 or 1.
    std::ranges::transform(bytes, host.mutable_values<bool>().begin(),
                           [](std::byte value) { return value != std::byte{0}; });
  } else {
    std::ranges::copy(bytes, host.mutable_bytes().begin());
  }
  // A few values are not worth a wait for the GPU, and many are not worth pinned memory.
  constexpr std::size_t few_bytes = std::size_t{1} << 16;
  const Device device = options.device.value_or(Device::cpu());
  return to(to(host, options.dtype.value_or(dtype)), device,
            {.non_blocking = bytes.size() <= few_bytes})
      .set_requires_grad(options.requires_grad);
}

Tensor tensor(std::initializer_list<double> values) { return tensor(values, {std::ssize(values)}); }

Tensor tensor(std::initializer_list<double> values, const Shape& shape,
              const TensorOptions& options) {
  if (options.dtype != DType::i64) {
    return tensor(std::vector<float>(values.begin(), values.end()), shape, options);
  }
  std::vector<std::int64_t> integers;  // A float would round the large ones.
  for (const Scalar value : values) integers.push_back(value.integer());
  return tensor(integers, shape, options);
}

}  // namespace stepscope
