// Leaves: tensors that require a gradient and keep it.
#include <stepscope/ops/elementwise.hpp>

#include <mutex>
#include <utility>

#include "engine/autograd/backward_hooks.h"
#include "engine/autograd/history.h"
#include "engine/core/tensor_impl.h"
#include "engine/core/tracer.h"

namespace stepscope {
namespace engine {
namespace {

class Leaf final : public Node {
 public:
  explicit Leaf(TensorImpl& leaf)
      : Node{operator_name, leaf.layout, leaf.storage->device(), {}},
        leaf_{leaf.weak_from_this()} {}

  bool is_leaf() const override { return true; }
  void release() override {}

  Tensors backward(Tensor& gradient) override {
    const std::shared_ptr<TensorImpl> leaf = leaf_.lock();
    // The leaf may have been dropped, frozen or given other data since the forward pass.
    if (!leaf || leaf->node.get() != this) return {};
    if (leaf->pruning_mask.defined()) gradient = where(leaf->pruning_mask, gradient, 0);
    const std::scoped_lock lock{mutex_};
    if (leaf->grad.defined()) {
      add_(leaf->grad, gradient);
    } else {
      const bool can_adopt = is_exclusive(gradient) && gradient.is_contiguous();
      leaf->grad = can_adopt ? std::move(gradient) : clone(gradient);
      storage_of(leaf->grad).infer_role(leaf->grad.role(), MemoryRole::gradient);
    }
    if (const auto hook = leaf->gradient_hook.lock()) hook->run();
    return {};
  }

 private:
  static inline const OperatorName operator_name{"accumulate_grad"};
  std::weak_ptr<TensorImpl> leaf_;
  std::mutex mutex_;  // Backward passes on several threads may share a parameter.
};

}  // namespace
}  // namespace engine

using engine::fail;

bool Tensor::requires_grad() const { return engine::gradient_edge(*this) != nullptr; }

bool Tensor::is_leaf() const { return !requires_grad() || impl().node->is_leaf(); }

Tensor Tensor::set_requires_grad(bool wanted) const {
  if (wanted == requires_grad()) return *this;
  engine::graph_break("set_requires_grad");
  if (!is_leaf()) {
    fail("set_requires_grad", "the tensor (shape {}) is a result of {}; use detach", shape(),
         impl().node->name().text());
  }
  if (!is_floating(dtype())) {
    fail("set_requires_grad", "needs a floating-point tensor, not {}{}", dtype(), shape());
  }
  impl().base = nullptr;
  impl().node = wanted ? std::make_shared<engine::Leaf>(impl()) : nullptr;
  if (wanted) impl().storage->infer_role(MemoryRole::temporary, MemoryRole::parameter);
  return *this;
}

Tensor Tensor::grad() const {
  engine::graph_break("grad");
  return impl().grad;
}

void Tensor::set_grad(Tensor gradient) const {
  engine::graph_break("set_grad");
  if (gradient.defined()) {
    if (gradient.shape() != shape() || gradient.dtype() != dtype() ||
        gradient.device() != device()) {
      fail("set_grad", "the gradient is {}{} on {}, but the tensor is {}{} on {}", gradient.dtype(),
           gradient.shape(), gradient.device(), dtype(), shape(), device());
    }
    if (gradient.requires_grad() || gradient.is_same(*this)) gradient = gradient.detach();
    engine::storage_of(gradient).infer_role(MemoryRole::temporary, MemoryRole::gradient);
  }
  impl().grad = std::move(gradient);
}

void Tensor::set_data(const Tensor& data) const {
  engine::graph_break("set_data");
  if (!is_leaf()) fail("set_data", "the tensor (shape {}) is not a leaf", shape());
  const bool required_grad = requires_grad();
  if (required_grad && !is_floating(data.dtype())) {
    fail("set_data", "a tensor that requires a gradient cannot hold {}{}", data.dtype(),
         data.shape());
  }
  if (impl().storage->has_declared_role()) data.declare_role(role());
  impl().storage = data.impl().storage;
  impl().layout = data.impl().layout;
  impl().base = nullptr;
  impl().node = nullptr;
  impl().grad = {};
  impl().pruning_mask = {};
  set_requires_grad(required_grad);
}

}  // namespace stepscope
