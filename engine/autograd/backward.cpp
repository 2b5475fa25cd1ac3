// The backward pass.
#include <stepscope/autograd.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/reduction.hpp>
#include <stepscope/ops/view.hpp>
#include <stepscope/precision.hpp>
#include <stepscope/probe.hpp>

#include <algorithm>
#include <limits>
#include <queue>
#include <unordered_map>
#include <utility>

#include "engine/autograd/backward_hooks.h"
#include "engine/autograd/history.h"
#include "engine/core/tensor_impl.h"
#include "engine/core/tracer.h"
#include "engine/gpu/loading.h"
#include "engine/gpu/streams.h"
#include "engine/memory/roles.h"

namespace stepscope {
namespace engine {
namespace {

// Undoes the broadcasting and promotion that the forward operator applied to its input.
Tensor fit_to(const Node& node, Tensor gradient) {
  const Shape& shape = node.shape();
  if (gradient.shape() != shape) {
    const int added = gradient.ndim() - shape.rank();
    Shape spread;
    for (int dim = 0; dim < gradient.ndim(); ++dim) {
      if (dim < added || shape[dim - added] != gradient.shape()[dim]) spread.push_back(dim);
    }
    gradient = reshape(sum(gradient, spread, true), shape);
  }
  return gradient.dtype() == node.dtype() ? std::move(gradient) : to(gradient, node.dtype());
}

// A derivative runs on the stream of its forward operator. A leaf takes its gradient on the
// caller's, which is where the last one was used and where this one will be.
gpu::Queue queue_for(const Node& node) {
  return node.is_leaf() ? gpu::current_queue(node.device()) : node.queue();
}

void hand_over(gpu::Queue from, gpu::Queue to) {
  if (from != to) gpu::naming_errors("backward", [&] { gpu::wait_for(to, from); });
}

class BackwardPass {
 public:
  // Finds and checks every node first, so that a pass that cannot finish changes no gradient.
  explicit BackwardPass(const std::shared_ptr<Node>& root) {
    std::vector<const Node*> unvisited{root.get()};
    ready_.push(&(tasks_[root.get()] = {.node = root}));
    while (!unvisited.empty()) {
      const Node* const node = unvisited.back();
      unvisited.pop_back();
      node->check_usable();
      for (const std::shared_ptr<Node>& edge : node->edges()) {
        if (!edge) continue;
        Task& task = tasks_[edge.get()];
        if (task.waiting_for++ > 0) continue;
        task.node = edge;
        unvisited.push_back(edge.get());
      }
    }
  }

  void run(Tensor gradient, BackwardOptions options) {
    hand_over(gpu::current_queue(gradient.device()), queue_for(*ready_.top()->node));
    ready_.top()->gradient = std::move(gradient);
    while (!ready_.empty()) {
      Task task = std::move(*ready_.top());
      ready_.pop();
      run_node(*task.node, task.gradient);
      if (!options.retain_graph) task.node->release();
    }
    for (const gpu::Queue queue : queues_) {
      hand_over(queue, gpu::current_queue(Device::cuda(queue.device)));
    }
  }

 private:
  struct Task {
    std::shared_ptr<Node> node;
    Tensor gradient;  // The sum of what has arrived.
    int waiting_for = 0;
    std::uint64_t priority = 0;
  };

  struct RunsLater {
    bool operator()(const Task* left, const Task* right) const {
      return left->priority < right->priority;
    }
  };

  void run_node(Node& node, Tensor& gradient) {
    const gpu::Queue queue = queue_for(node);
    if (queue.is_on_gpu() && std::ranges::count(queues_, queue) == 0) queues_.push_back(queue);
    std::optional<gpu::QueueScope> on_its_stream{queue};
    if (!gradient.defined()) gradient = zeros(node.shape(), {node.dtype(), node.device()});
    OperatorScope scope{node.name()};
    // Adopting a gradient is no work, and adding to one is an operator of its own.
    if (wants_detail() && !node.is_leaf()) {
      scope.open_backward_span(layout_of(gradient), node.origin());
    }
    node.check_usable();
    Tensors gradients = node.backward(gradient);
    gradient = {};
    on_its_stream.reset();
    for (std::size_t input = 0; input < node.edges().size(); ++input) {
      const Node* const source = node.edges()[input].get();
      if (!source) continue;
      const bool is_copied = source->device() != node.device();
      hand_over(is_copied ? gpu::current_queue(source->device()) : queue, queue_for(*source));
      deliver(*source, std::move(gradients[input]));
    }
  }

  void deliver(const Node& node, Tensor gradient) {
    Task& task = tasks_.at(&node);
    if (gradient.defined()) {
      const gpu::QueueScope on_its_stream{queue_for(node)};
      gradient = fit_to(node, std::move(gradient));
      if (!task.gradient.defined()) {
        task.gradient = std::move(gradient);
      } else if (is_exclusive(task.gradient)) {
        add_(task.gradient, gradient);
      } else {
        task.gradient = task.gradient + gradient;
      }
    }
    if (--task.waiting_for > 0) return;
    // Leaves go first; the rest in the reverse of the forward order, which frees memory soonest.
    task.priority = node.is_leaf() ? std::numeric_limits<std::uint64_t>::max() : node.sequence();
    ready_.push(&task);
  }

  std::unordered_map<const Node*, Task> tasks_;
  std::priority_queue<Task*, std::vector<Task*>, RunsLater> ready_;
  std::vector<gpu::Queue> queues_;  // Those that nodes have run on.
};

// An undefined gradient stands for ones.
void run_backward(const Tensor& root, const Tensor& gradient, BackwardOptions options) {
  graph_break("backward");
  if (!root.requires_grad()) {
    fail("backward", "the tensor (shape {}) depends on nothing that requires a gradient",
         root.shape());
  }
  static const stepscope_site site =
      site_of("backward", STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_BACKWARD_PASS);
  const Scope span{site};
  const NoGrad no_grad;
  const Autocast off{DType::f32};  // Each derivative runs in the dtype of its forward operator.
  const BackwardRoleScope roles;
  const PassEnd end;
  BackwardPass{gradient_edge(root)}.run(
      gradient.defined() ? to(gradient.detach(), root.dtype()) : ones_like(root), options);
  end.reach();
}

}  // namespace
}  // namespace engine

void Tensor::backward(BackwardOptions options) const {
  if (numel() != 1) {
    engine::fail("backward", "a tensor of shape {} needs a gradient to start from", shape());
  }
  engine::run_backward(*this, {}, options);
}

void Tensor::backward(const Tensor& gradient, BackwardOptions options) const {
  if (gradient.shape() != shape()) {
    engine::fail("backward", "the gradient has shape {}, but the tensor has {}", gradient.shape(),
                 shape());
  }
  engine::run_backward(*this, gradient, options);
}

}  // namespace stepscope
