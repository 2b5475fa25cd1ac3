#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/core/operator.h"
#include "engine/gpu/queue.h"

namespace stepscope::engine {

// One step of the backward pass: it turns the gradient of one tensor into those of its sources.
class Node {
 public:
  using Edges = std::vector<std::shared_ptr<Node>>;

  // `edges` has the node of each source, or null where that needs no gradient.
  Node(const OperatorName& name, const Layout& result, Device device, Edges edges,
       stepscope_origin origin = {});
  virtual ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  const OperatorName& name() const { return name_; }
  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  // The stream that the forward operator ran on.
  gpu::Queue queue() const { return queue_; }
  const Edges& edges() const { return edges_; }
  const stepscope_origin& origin() const { return origin_; }
  // Later nodes have higher numbers.
  std::uint64_t sequence() const { return sequence_; }
  virtual bool is_leaf() const { return false; }

  // Throws if the node was released, or if a tensor that it saved has changed since.
  void check_usable() const;
  // One gradient for each edge. The node may take `gradient` over.
  virtual Tensors backward(Tensor& gradient) = 0;
  // Frees the saved tensors and the edges, after which the node cannot run again.
  virtual void release();

 protected:
  void reserve_saved(std::size_t count) {
    saved_.reserve(count);
    saved_versions_.reserve(count);
  }
  // Appends to saved(). An undefined tensor holds a place.
  void save(const Tensor& tensor);
  std::span<const Tensor> saved() const { return saved_; }

 private:
  const OperatorName& name_;
  Shape shape_;
  DType dtype_;
  Device device_;
  gpu::Queue queue_;
  Edges edges_;
  stepscope_origin origin_;
  std::uint64_t sequence_;
  Tensors saved_;
  std::vector<std::uint64_t> saved_versions_;
  bool released_ = false;
};

}  // namespace stepscope::engine
