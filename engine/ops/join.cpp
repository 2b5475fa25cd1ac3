// cat and stack.
#include <stepscope/ops/indexing.hpp>
#include <stepscope/ops/view.hpp>

#include "engine/core/dispatch.h"

namespace stepscope {
namespace engine {
namespace {

// Lays its inputs end to end along a dimension that they have, or along a new one.
class Join final : public Operator {
 public:
  Join(const OperatorName& name, int dim, bool adds_dim)
      : Operator{name}, dim_{dim}, adds_dim_{adds_dim} {}

  Layouts infer(LayoutSpan inputs) const override {
    if (inputs.front().rank() == 0 && !adds_dim_) reject("0-d tensors have no dim; use stack");
    DType dtype = inputs.front().dtype;
    Shape shape = part_of(inputs.front()).shape;
    shape[dim_] = 0;
    for (const Layout& input : inputs) {
      Shape joined = shape;
      const bool has_rank = input.rank() == inputs.front().rank();
      if (has_rank) joined[dim_] = part_of(input).shape[dim_];
      if (!has_rank || joined != part_of(input).shape) {
        reject("shapes {} and {} cannot be joined along dim {}", inputs.front().shape, input.shape,
               dim_);
      }
      shape[dim_] += joined[dim_];
      shape.numel();  // Stops the sum before it can overflow.
      dtype = promote_types(dtype, input.dtype);
    }
    return {Layout::contiguous(dtype, shape)};
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    const Array& output = outputs.front();
    std::int64_t start = 0;
    for (const Array& input : inputs) {
      const Array part = input.seen_as(part_of(input));
      const std::int64_t length = part.shape[dim_];
      if (length > 0) backend.copy(part, output.seen_as(output.narrowed(dim_, start, length)));
      start += length;
    }
  }

  Tensors derivatives(const Derivation& at) const override {
    Tensors gradients;
    std::int64_t start = 0;
    for (const Layout& input : at.input_layouts) {
      const std::int64_t length = part_of(input).shape[dim_];
      gradients.push_back(adds_dim_ ? select(at.gradient, dim_, start)
                                    : narrow(at.gradient, dim_, start, length));
      start += length;
    }
    return gradients;
  }

 private:
  Layout part_of(const Layout& input) const { return adds_dim_ ? input.unsqueezed(dim_) : input; }

  int dim_;
  bool adds_dim_;
};

Tensor join(const OperatorName& name, const Tensors& tensors, int dim, bool adds_dim) {
  if (tensors.empty()) fail(name.text(), "needs at least one tensor");
  dim = wrap_dim(name.text(), dim, tensors.front().shape(), adds_dim ? 1 : 0);
  return dispatch(std::make_shared<Join>(name, dim, adds_dim), tensors).front();
}

}  // namespace
}  // namespace engine

Tensor cat(const std::vector<Tensor>& tensors, int dim) {
  static const engine::OperatorName name{"cat", STEPSCOPE_ROLE_COPY};
  return engine::join(name, tensors, dim, false);
}

Tensor stack(const std::vector<Tensor>& tensors, int dim) {
  static const engine::OperatorName name{"stack", STEPSCOPE_ROLE_COPY};
  return engine::join(name, tensors, dim, true);
}

}  // namespace stepscope
