// Views of a part of one dimension.
#include <stepscope/ops/view.hpp>

#include <algorithm>

#include "engine/core/dispatch.h"

namespace stepscope {
namespace engine {
namespace {

// Positions that lie within the dimension.
struct Range {
  int dim = 0;
  std::int64_t start = 0;
  std::int64_t length = 1;
  std::int64_t step = 1;
  bool drops_dim = false;
};

Layout part_of(const Layout& whole, const Range& range) {
  Layout part = whole.narrowed(range.dim, range.start, range.length);
  if (range.length > 1) part.strides[range.dim] *= range.step;
  if (range.drops_dim) {
    part.shape.erase(range.dim);
    part.strides.erase(range.dim);
  }
  return part;
}

// Puts a slice back in its place, among zeros.
class SliceGrad final : public Operator {
 public:
  SliceGrad(const Range& range, const Shape& shape)
      : Operator{operator_name}, range_{range}, shape_{shape} {}

  Layouts infer(LayoutSpan inputs) const override {
    return {Layout::contiguous(inputs[0].dtype, shape_)};
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    const Array& whole = outputs[0];
    backend.copy(Scalar{0.0}, whole);
    if (range_.length > 0) backend.copy(inputs[0], whole.seen_as(part_of(whole, range_)));
  }

 private:
  static inline const OperatorName operator_name{"slice_grad", STEPSCOPE_ROLE_COPY};
  Range range_;
  Shape shape_;
};

class Slice final : public Operator {
 public:
  Slice(const OperatorName& name, const Range& range) : Operator{name}, range_{range} {}

  Layouts infer(LayoutSpan inputs) const override { return {part_of(inputs[0], range_)}; }

  Tensor derivative(const Derivation& at, std::size_t) const override {
    return call<SliceGrad>({at.gradient}, range_, at.input_layouts[0].shape);
  }

 private:
  Range range_;
};

int sliceable_dim(std::string_view operation, const Tensor& input, int dim) {
  if (input.ndim() == 0) fail<std::out_of_range>(operation, "a 0-d tensor has no dim {}", dim);
  return wrap_dim(operation, dim, input.shape());
}

}  // namespace
}  // namespace engine

using engine::call;
using engine::fail;
using engine::OperatorName;
using engine::Range;
using engine::sliceable_dim;

Tensor select(const Tensor& input, int dim, std::int64_t index) {
  static const OperatorName name{"select", STEPSCOPE_ROLE_VIEW};
  dim = sliceable_dim(name.text(), input, dim);
  const std::int64_t size = input.size(dim);
  if (index < -size || index >= size) {
    fail<std::out_of_range>(name.text(), "index {} is out of range for dim {} of shape {}", index,
                            dim, input.shape());
  }
  return call<engine::Slice>(
      {input}, name,
      Range{.dim = dim, .start = index < 0 ? index + size : index, .drops_dim = true});
}

Tensor slice(const Tensor& input, int dim, std::int64_t start, std::int64_t end,
             std::int64_t step) {
  static const OperatorName name{"slice", STEPSCOPE_ROLE_VIEW};
  dim = sliceable_dim(name.text(), input, dim);
  if (step <= 0) fail(name.text(), "the step {} is not positive", step);
  const auto position = [size = input.size(dim)](std::int64_t index) {
    return std::clamp<std::int64_t>(index < 0 ? index + size : index, 0, size);
  };
  const std::int64_t distance = position(end) - position(start);
  const std::int64_t length = distance > 0 ? (distance - 1) / step + 1 : 0;
  return call<engine::Slice>({input}, name, Range{dim, position(start), length, step});
}

Tensor narrow(const Tensor& input, int dim, std::int64_t start, std::int64_t length) {
  static const OperatorName name{"narrow", STEPSCOPE_ROLE_VIEW};
  dim = sliceable_dim(name.text(), input, dim);
  const std::int64_t first = start < 0 ? start + input.size(dim) : start;
  if (first < 0 || length < 0 || length > input.size(dim) - first) {
    fail<std::out_of_range>(name.text(), "{} elements from {} do not fit in dim {} of shape {}",
                            length, start, dim, input.shape());
  }
  return call<engine::Slice>({input}, name, Range{dim, first, length});
}

std::vector<Tensor> split(const Tensor& input, std::int64_t size, int dim) {
  const std::int64_t total = input.size(sliceable_dim("split", input, dim));
  if (size <= 0) fail("split", "the size {} is not positive", size);
  std::vector<Tensor> pieces;
  for (std::int64_t start = 0; start < total || pieces.empty(); start += size) {
    pieces.push_back(narrow(input, dim, start, std::min(size, total - start)));
  }
  return pieces;
}

std::vector<Tensor> chunk(const Tensor& input, std::int64_t chunks, int dim) {
  const std::int64_t total = input.size(sliceable_dim("chunk", input, dim));
  if (chunks <= 0) fail("chunk", "the number of chunks {} is not positive", chunks);
  return split(input, std::max<std::int64_t>(total - 1, 0) / chunks + 1, dim);
}

std::vector<Tensor> unbind(const Tensor& input, int dim) {
  std::vector<Tensor> pieces(input.size(sliceable_dim("unbind", input, dim)));
  for (std::int64_t index = 0; Tensor& piece : pieces) piece = select(input, dim, index++);
  return pieces;
}

}  // namespace stepscope
