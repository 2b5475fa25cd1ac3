// Picking elements by index, and its reverse.
#include <stepscope/creation.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/indexing.hpp>
#include <stepscope/ops/view.hpp>

#include "engine/core/dispatch.h"
#include "engine/ops/source.h"

namespace stepscope {
namespace engine {
namespace {

// An index has the input's rank, and is no larger except along `dim`.
void check_index(const Layout& input, int dim, const Layout& index) {
  if (index.dtype != DType::i64) {
    reject("the index must be i64, not {}{}", index.dtype, index.shape);
  }
  bool fits = index.rank() == input.rank() && input.rank() > 0;
  for (int other = 0; fits && other < input.rank(); ++other) {
    fits = other == dim || index.shape[other] <= input.shape[other];
  }
  if (!fits) {
    reject("an index of shape {} does not fit shape {} along dim {}", index.shape, input.shape,
           dim);
  }
}

// Inputs: the tensor and the index.
class Gather final : public Operator {
 public:
  Gather(const OperatorName& name, int dim) : Operator{name}, dim_{dim} {}

  Layouts infer(LayoutSpan inputs) const override {
    check_index(inputs[0], dim_, inputs[1]);
    return {Layout::contiguous(inputs[0].dtype, inputs[1].shape)};
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    backend.gather(inputs[0], dim_, inputs[1], outputs[0]);
  }

  bool saves_input(std::size_t input, Needs) const override { return input == 1; }

  Tensor derivative(const Derivation& at, std::size_t) const override {
    const Tensor zero = zeros({}, options_like(at.gradient));
    return scatter_add(expand(zero, at.input_layouts[0].shape), dim_, at.inputs[1], at.gradient);
  }

 private:
  int dim_;
};

// Inputs: the tensor, the index and the source.
class ScatterAdd final : public Operator {
 public:
  ScatterAdd(const OperatorName& name, int dim) : Operator{name}, dim_{dim} {}

  Layouts infer(LayoutSpan inputs) const override {
    const Layout& input = inputs[0];
    const Layout& source = inputs[2];
    check_index(input, dim_, inputs[1]);
    if (source.shape != inputs[1].shape || source.dtype != input.dtype) {
      reject("the source is {}{}, but the input and index call for {}{}", source.dtype,
             source.shape, input.dtype, inputs[1].shape);
    }
    return {Layout::contiguous(input.dtype, input.shape)};
  }

  std::int64_t flops(LayoutSpan inputs, LayoutSpan) const override { return inputs[2].numel(); }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    backend.copy(inputs[0], outputs[0]);
    backend.scatter_add(inputs[2], dim_, inputs[1], outputs[0]);
  }

  bool saves_input(std::size_t input, Needs needs) const override { return input == 1 && needs[2]; }

  Tensor derivative(const Derivation& at, std::size_t input) const override {
    return input == 0 ? at.gradient : gather(at.gradient, dim_, at.inputs[1]);
  }

 private:
  int dim_;
};

// Picks whole slices, by gathering with an index that repeats along every other dimension.
Tensor pick_slices(const Tensor& input, int dim, const Tensor& flat_index) {
  Shape along_dim = Shape::filled(input.ndim(), 1);
  Shape shape = input.shape();
  along_dim[dim] = shape[dim] = flat_index.numel();
  return gather(input, dim, expand(reshape(flat_index, along_dim), shape));
}

// For each element of the last two dimensions, how far it is to the right of the diagonal.
Tensor distance_from_diagonal(const Tensor& input) {
  if (input.ndim() < 2) reject("needs a matrix, not shape {}", input.shape());
  const TensorOptions options{.device = input.device()};
  return arange(input.size(-1), options) - unsqueeze(arange(input.size(-2), options), 1);
}

}  // namespace
}  // namespace engine

using engine::Composite;
using engine::OperatorName;
using engine::reject;
using engine::wrap_dim;

Tensor gather(const Tensor& input, int dim, const Tensor& index) {
  static const OperatorName name{"gather", STEPSCOPE_ROLE_INDEXING};
  return engine::call<engine::Gather>({input, index}, name,
                                      wrap_dim(name.text(), dim, input.shape()));
}

Tensor scatter_add(const Tensor& input, int dim, const Tensor& index, const Tensor& source) {
  static const OperatorName name{"scatter_add", STEPSCOPE_ROLE_INDEXING};
  return engine::call<engine::ScatterAdd>({input, index, source}, name,
                                          wrap_dim(name.text(), dim, input.shape()));
}

Tensor index_select(const Tensor& input, int dim, const Tensor& index) {
  static const OperatorName name{"index_select"};
  const Composite scope{name, {input, index}};
  if (index.ndim() > 1 || input.ndim() == 0) {
    reject("cannot index shape {} with shape {}, which must be a vector", input.shape(),
           index.shape());
  }
  return engine::pick_slices(input, wrap_dim({}, dim, input.shape()), index);
}

Tensor embedding(const Tensor& indices, const Tensor& weight) {
  static const OperatorName name{"embedding"};
  const Composite scope{name, {indices, weight}};
  if (weight.ndim() != 2) reject("the weight must be a matrix, not shape {}", weight.shape());
  Shape shape = indices.shape();
  shape.push_back(weight.size(1));
  return view(engine::pick_slices(weight, 0, indices), shape);
}

Tensor one_hot(const Tensor& indices, std::int64_t classes) {
  static const OperatorName name{"one_hot"};
  const Composite scope{name, {indices}};
  if (classes <= 0) reject("the number of classes {} is not positive", classes);
  Shape shape = indices.shape();
  shape.push_back(classes);
  const Tensor index = unsqueeze(indices, -1);
  return scatter_add(zeros(shape, engine::options_like(index)), -1, index, ones_like(index));
}

Tensor flip(const Tensor& input, int dim) {
  static const OperatorName name{"flip"};
  const Composite scope{name, {input}};
  dim = wrap_dim({}, dim, input.shape());
  if (input.ndim() == 0) return clone(input);
  return engine::pick_slices(input, dim,
                             arange(input.size(dim) - 1, -1, -1, {.device = input.device()}));
}

Tensor tril(const Tensor& input, std::int64_t diagonal) {
  static const OperatorName name{"tril"};
  const Composite scope{name, {input}};
  return masked_fill(input, engine::distance_from_diagonal(input) > diagonal, 0);
}

Tensor triu(const Tensor& input, std::int64_t diagonal) {
  static const OperatorName name{"triu"};
  const Composite scope{name, {input}};
  return masked_fill(input, engine::distance_from_diagonal(input) < diagonal, 0);
}

}  // namespace stepscope
