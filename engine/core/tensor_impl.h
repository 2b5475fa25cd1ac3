#pragma once

#include <stepscope/tensor.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "engine/core/layout.h"
#include "engine/memory/storage.h"

namespace stepscope::engine {

class Node;
struct GradientHook;

struct TensorImpl : std::enable_shared_from_this<TensorImpl> {
  TensorImpl(std::shared_ptr<Storage> memory, const Layout& place)
      : storage{std::move(memory)}, layout{place} {}

  std::shared_ptr<Storage> storage;
  Layout layout;

  // Where this tensor's gradient goes; null if it needs none. Read it through gradient_edge().
  std::shared_ptr<Node> node;
  Tensor grad;
  std::weak_ptr<const GradientHook> gradient_hook;
  Tensor pruning_mask;  // For a pruned leaf: false where it must stay zero.
  // For a view: the tensor that owns the history of their memory, never itself a view.
  std::shared_ptr<TensorImpl> base;
  // How often a change in place has replaced the history. A view whose count lags is out of date.
  std::uint32_t rewrites = 0;
  // Once a compiled function has captured it: how often a handle to it was given another tensor.
  std::atomic<bool> is_captured = false;
  std::atomic<std::uint32_t> replacements = 0;
};

inline const Layout& layout_of(const Tensor& tensor) { return tensor.impl().layout; }
inline Storage& storage_of(const Tensor& tensor) { return *tensor.impl().storage; }

inline Tensor make_tensor(std::shared_ptr<Storage> storage, const Layout& layout) {
  return Tensor{std::make_shared<TensorImpl>(std::move(storage), layout)};
}

// Whether `tensor` fills its memory and nothing else can see it, so that it may be taken over.
inline bool is_exclusive(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  return tensor.is_only_handle() && impl.storage.use_count() == 1 && impl.layout.is_dense() &&
         tensor.nbytes() == impl.storage->bytes() && !impl.storage->is_used_by_other_streams();
}

}  // namespace stepscope::engine
