// Views that keep every element: new shapes, new orders of dimensions, and repeats.
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/view.hpp>

#include <algorithm>
#include <utility>

#include "engine/core/dispatch.h"
#include "engine/core/tensor_impl.h"

namespace stepscope {
namespace engine {
namespace {

// Works out the size that is given as -1.
Shape resolve(const Shape& wanted, const Shape& current) {
  Shape shape = wanted;
  auto* const open = std::ranges::find(shape, -1);
  if (open != shape.end()) {
    if (std::ranges::count(shape, -1) > 1) reject("shape {} has more than one -1", wanted);
    *open = 1;
    if (shape.numel() == 0) reject("the -1 in shape {} could be any size", wanted);
    *open = current.numel() / shape.numel();
  }
  if (shape.numel() != current.numel()) reject("shape {} cannot become {}", current, wanted);
  return shape;
}

class Reshape final : public Operator {
 public:
  Reshape(const OperatorName& name, const Shape& shape) : Operator{name}, shape_{shape} {}

  Layouts infer(LayoutSpan inputs) const override {
    const Layout& input = inputs.front();
    const std::optional<Layout> output = input.reshaped(resolve(shape_, input.shape));
    if (!output) {
      reject("shape {} with strides {} cannot be viewed as {}; use reshape", input.shape,
             input.strides, shape_);
    }
    return {*output};
  }

  Tensor derivative(const Derivation& at, std::size_t) const override {
    return reshape(at.gradient, at.input_layouts.front().shape);
  }

 private:
  Shape shape_;
};

class Permute final : public Operator {
 public:
  Permute(const OperatorName& name, const Shape& dims) : Operator{name}, dims_{dims} {}

  Layouts infer(LayoutSpan inputs) const override {
    const Layout& input = inputs.front();
    Shape dims = dims_;
    for (std::int64_t& dim : dims) dim = wrap_dim({}, dim, input.shape);
    if (!std::ranges::is_permutation(dims, row_major_order(input.rank()))) {
      reject("dims {} do not name each dimension of shape {} once", dims_, input.shape);
    }
    Layout output = input;
    for (int dim = 0; dim < input.rank(); ++dim) {
      output.shape[dim] = input.shape[dims[dim]];
      output.strides[dim] = input.strides[dims[dim]];
    }
    return {output};
  }

  Tensor derivative(const Derivation& at, std::size_t) const override {
    Shape inverse = dims_;
    for (int dim = 0; dim < dims_.rank(); ++dim) inverse[wrap_dim({}, dims_[dim], dims_)] = dim;
    return permute(at.gradient, inverse);
  }

 private:
  Shape dims_;
};

class Expand final : public Operator {
 public:
  Expand(const OperatorName& name, const Shape& shape) : Operator{name}, shape_{shape} {}

  Layouts infer(LayoutSpan inputs) const override {
    const Layout& input = inputs.front();
    Shape shape = shape_;
    const int added = shape.rank() - input.rank();
    for (int dim = std::max(added, 0); dim < shape.rank(); ++dim) {
      if (shape[dim] == -1) shape[dim] = input.shape[dim - added];
    }
    shape.numel();  // Checks the sizes.
    if (broadcast_shapes(shape, input.shape) != shape) {
      reject("shape {} cannot be expanded to {}", input.shape, shape_);
    }
    return {input.broadcast_to(shape)};
  }

  Tensor derivative(const Derivation& at, std::size_t) const override { return at.gradient; }

 private:
  Shape shape_;
};

Tensor view_or_copy(const OperatorName& name, const Tensor& input, const Shape& wanted) {
  const bool is_viewable = [&] {
    const OperatorScope names_errors{name};
    return input.is_contiguous() || layout_of(input).reshaped(resolve(wanted, input.shape()));
  }();
  return call<Reshape>({is_viewable ? input : contiguous(input)}, name, wanted);
}

}  // namespace
}  // namespace engine

using engine::call;
using engine::OperatorName;
using engine::wrap_dim;

Tensor view(const Tensor& input, const Shape& shape) {
  static const OperatorName name{"view", STEPSCOPE_ROLE_VIEW};
  return call<engine::Reshape>({input}, name, shape);
}

Tensor reshape(const Tensor& input, const Shape& shape) {
  static const OperatorName name{"reshape", STEPSCOPE_ROLE_VIEW};
  return engine::view_or_copy(name, input, shape);
}

Tensor flatten(const Tensor& input, int start_dim, int end_dim) {
  static const OperatorName name{"flatten", STEPSCOPE_ROLE_VIEW};
  const int first = wrap_dim(name.text(), start_dim, input.shape());
  const int last = wrap_dim(name.text(), end_dim, input.shape());
  if (first > last) {
    engine::fail(name.text(), "dim {} comes after dim {} in shape {}", start_dim, end_dim,
                 input.shape());
  }
  Shape shape = input.ndim() > 0 ? input.shape() : Shape{1};
  for (int dim = last; dim > first; --dim) {
    shape[dim - 1] *= shape[dim];
    shape.erase(dim);
  }
  return engine::view_or_copy(name, input, shape);
}

Tensor unflatten(const Tensor& input, int dim, const Shape& sizes) {
  static const OperatorName name{"unflatten", STEPSCOPE_ROLE_VIEW};
  Shape shape = input.shape();
  {
    const engine::OperatorScope names_errors{name};
    int place = wrap_dim({}, dim, shape);
    const Shape parts = engine::resolve(sizes, {input.size(place)});
    shape.erase(place);
    for (const std::int64_t size : parts) shape.insert(place++, size);
  }
  return call<engine::Reshape>({input}, name, shape);
}

constinit const OperatorName squeeze_name{"squeeze", STEPSCOPE_ROLE_VIEW};

Tensor squeeze(const Tensor& input) {
  Shape shape;
  for (const std::int64_t size : input.shape()) {
    if (size != 1) shape.push_back(size);
  }
  return call<engine::Reshape>({input}, squeeze_name, shape);
}

Tensor squeeze(const Tensor& input, int dim) {
  Shape shape = input.shape();
  const int place = wrap_dim(squeeze_name.text(), dim, shape);
  if (!shape.empty() && shape[place] == 1) shape.erase(place);
  return call<engine::Reshape>({input}, squeeze_name, shape);
}

Tensor unsqueeze(const Tensor& input, int dim) {
  static const OperatorName name{"unsqueeze", STEPSCOPE_ROLE_VIEW};
  Shape shape = input.shape();
  shape.insert(wrap_dim(name.text(), dim, shape, 1), 1);
  return call<engine::Reshape>({input}, name, shape);
}

Tensor transpose(const Tensor& input, int dim0, int dim1) {
  static const OperatorName name{"transpose", STEPSCOPE_ROLE_VIEW};
  Shape dims = engine::row_major_order(input.ndim());
  std::swap(dims[wrap_dim(name.text(), dim0, input.shape())],
            dims[wrap_dim(name.text(), dim1, input.shape())]);
  return call<engine::Permute>({input}, name, dims);
}

Tensor permute(const Tensor& input, const Shape& dims) {
  static const OperatorName name{"permute", STEPSCOPE_ROLE_VIEW};
  return call<engine::Permute>({input}, name, dims);
}

Tensor expand(const Tensor& input, const Shape& shape) {
  static const OperatorName name{"expand", STEPSCOPE_ROLE_VIEW};
  return call<engine::Expand>({input}, name, shape);
}

}  // namespace stepscope
