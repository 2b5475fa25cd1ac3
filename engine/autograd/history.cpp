#include "engine/autograd/history.h"

#include <stepscope/autograd.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/reduction.hpp>

#include <algorithm>
#include <utility>

#include "engine/core/tensor_impl.h"

namespace stepscope::engine {
namespace {

// Where a view lies in its base. Laying a gradient out as the base is finds the view's part of it,
// whatever chain of operators made the view.
class Window {
 public:
  Window(const Layout& base, const Layout& view) : base_{base}, view_{view} {
    view_.offset -= std::exchange(base_.offset, 0);
  }

  // Zeros laid out as the base, and the view's part of them with no element repeated.
  std::pair<Tensor, Tensor> zeros_on(Device device) const {
    const Tensor memory = zeros({base_.extent()}, {.dtype = base_.dtype, .device = device});
    Layout part = view_;
    for (const std::int64_t dim : repeated_dims()) part.shape[dim] = 1;
    return {make_tensor(memory.impl().storage, base_), make_tensor(memory.impl().storage, part)};
  }

  Shape repeated_dims() const {
    Shape dims;
    for (int dim = 0; dim < view_.rank(); ++dim) {
      if (view_.strides[dim] == 0 && view_.shape[dim] > 1) dims.push_back(dim);
    }
    return dims;
  }

 private:
  Layout base_;
  Layout view_;
};

// The history of a view whose base has changed since the view was made.
class ViewOfBase final : public Node {
 public:
  ViewOfBase(const TensorImpl& base, const Layout& view)
      : Node{operator_name, view, base.storage->device(), {base.node}},
        window_{base.layout, view} {}

  Tensors backward(Tensor& gradient) override {
    const auto [whole, part] = window_.zeros_on(gradient.device());
    const Shape repeated = window_.repeated_dims();
    copy_(part, repeated.empty() ? gradient : sum(gradient, repeated, true));
    return {whole};
  }
  void release() override {}

 private:
  static inline const OperatorName operator_name{"as_strided"};
  Window window_;
};

// The history of a base after a part of it, or all, was overwritten.
class Overwrite final : public Node {
 public:
  Overwrite(const OperatorName& name, const TensorImpl& base, const Layout& view,
            std::shared_ptr<Node> source, stepscope_origin origin)
      : Node{name, base.layout, base.storage->device(), {base.node, std::move(source)}, origin},
        window_{base.layout, view},
        covers_base_{view == base.layout} {}

  Tensors backward(Tensor& gradient) override {
    if (covers_base_) return {Tensor{}, gradient};
    const auto [whole, part] = window_.zeros_on(gradient.device());
    copy_(whole, gradient);
    const Tensor written = edges().back() ? clone(part) : Tensor{};
    zero_(part);
    return {whole, written};
  }

 private:
  Window window_;
  bool covers_base_;
};

// The owner of the history of this tensor's memory. After set_data, a base no longer is.
TensorImpl& owner_of(TensorImpl& impl) {
  return impl.base && impl.base->storage == impl.storage ? *impl.base : impl;
}

}  // namespace

const std::shared_ptr<Node>& gradient_edge(const Tensor& tensor) {
  TensorImpl& impl = tensor.impl();
  const TensorImpl& owner = owner_of(impl);
  if (impl.rewrites != owner.rewrites) {
    impl.node = std::make_shared<ViewOfBase>(owner, impl.layout);
    impl.rewrites = owner.rewrites;
  }
  return impl.node;
}

Node::Edges gradient_edges(std::span<const Tensor> tensors) {
  Node::Edges edges;
  edges.reserve(tensors.size());
  for (const Tensor& tensor : tensors) edges.push_back(gradient_edge(tensor));
  return edges;
}

bool needs_history(std::span<const Tensor> tensors) {
  return is_grad_enabled() && std::ranges::any_of(tensors, &Tensor::requires_grad);
}

Tensor make_view(const Tensor& input, const Layout& layout) {
  TensorImpl& source = input.impl();
  Tensor view = make_tensor(source.storage, layout);
  // Under NoGrad, a view is as good as detached.
  if (is_grad_enabled()) {
    TensorImpl& owner = owner_of(source);
    view.impl().base = owner.shared_from_this();
    view.impl().rewrites = owner.rewrites;
  }
  return view;
}

bool share_history(const Tensor& first, const Tensor& second) {
  return &owner_of(first.impl()) == &owner_of(second.impl());
}

void check_overwritable(std::string_view operation, const Tensor& target) {
  const TensorImpl& owner = owner_of(target.impl());
  if (owner.node && owner.node->is_leaf()) {
    fail(operation,
         "the target (shape {}) is a leaf that requires a gradient, or a view of one; change it "
         "under NoGrad",
         target.shape());
  }
  if (owner.layout.repeats_elements()) {
    fail(operation, "elements of the target (shape {}) share memory; clone it first",
         target.shape());
  }
}

void record_overwrite(const OperatorName& name, const Tensor& target, std::shared_ptr<Node> source,
                      stepscope_origin origin) {
  TensorImpl& owner = owner_of(target.impl());
  owner.node =
      std::make_shared<Overwrite>(name, owner, layout_of(target), std::move(source), origin);
  ++owner.rewrites;
  owner.storage->infer_role(MemoryRole::temporary, MemoryRole::activation);
}

}  // namespace stepscope::engine
