#include "engine/autograd/node.h"

#include <atomic>
#include <utility>

#include "engine/core/tensor_impl.h"
#include "engine/gpu/streams.h"

namespace stepscope::engine {
namespace {

std::atomic<std::uint64_t> next_sequence = 0;

}  // namespace

Node::Node(const OperatorName& name, const Layout& result, Device device, Edges edges,
           stepscope_origin origin)
    : name_{name},
      shape_{result.shape},
      dtype_{result.dtype},
      device_{device},
      queue_{gpu::current_queue(device)},
      edges_{std::move(edges)},
      origin_{origin},
      sequence_{next_sequence.fetch_add(1, std::memory_order_relaxed)} {}

// Destroying a long chain link by link would overflow the stack, so this adopts the edges of every
// node that is about to die with it.
Node::~Node() {
  while (!edges_.empty()) {
    const std::shared_ptr<Node> source = std::move(edges_.back());
    edges_.pop_back();
    if (source.use_count() != 1) continue;
    for (std::shared_ptr<Node>& edge : source->edges_) edges_.push_back(std::move(edge));
  }
}

void Node::save(const Tensor& tensor) {
  // Without its history, a saved tensor cannot lead back to this node and keep it alive.
  saved_.push_back(tensor.defined() ? tensor.detach() : Tensor{});
  saved_versions_.push_back(tensor.defined() ? storage_of(tensor).version() : 0);
  if (tensor.defined())
    storage_of(tensor).infer_role(MemoryRole::temporary, MemoryRole::activation);
}

void Node::check_usable() const {
  if (released_) {
    fail("backward",
         "an earlier backward pass has freed the graph at {} (shape {}); give that pass "
         "{{.retain_graph = true}}, or compute the tensor again",
         name_.text(), shape_);
  }
  for (std::size_t index = 0; index < saved_.size(); ++index) {
    const Tensor& tensor = saved_[index];
    if (tensor.defined() && storage_of(tensor).version() != saved_versions_[index]) {
      fail("backward", "a tensor {}{} that {} saved was changed in place (version {}, now {})",
           tensor.dtype(), tensor.shape(), name_.text(), saved_versions_[index],
           storage_of(tensor).version());
    }
  }
}

void Node::release() {
  released_ = true;
  saved_.clear();
  edges_.clear();
}

}  // namespace stepscope::engine
