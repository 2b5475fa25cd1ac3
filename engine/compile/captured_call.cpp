#include "engine/compile/captured_call.h"

#include <stepscope/probe.hpp>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "engine/autograd/history.h"
#include "engine/backend/registry.h"
#include "engine/core/tensor_impl.h"
#include "engine/gpu/loading.h"
#include "engine/gpu/streams.h"

namespace stepscope::engine {
namespace {

const OperatorName operator_name{"cuda_graph"};

// New memory with the same strides, for which the graph's kernels were chosen.
Tensor empty_as(Layout layout, Device device, RoleChoice role) {
  layout.offset = 0;
  const std::int64_t bytes = layout.extent() * size_of(layout.dtype);
  return make_tensor(std::make_shared<Storage>(allocator_for(device), bytes, role), layout);
}

// Between tensors of equal strides. Gaps are copied too, and elements that repeat only once.
void copy_memory(const Tensor& target, const Tensor& source) {
  const auto flat = [](const Tensor& tensor) {
    Layout run = Layout::contiguous(tensor.dtype(), {layout_of(tensor).extent()});
    run.offset = layout_of(tensor).offset;
    return make_tensor(tensor.impl().storage, run);
  };
  if (target.strides() == source.strides()) {
    copy_(flat(target), flat(source));
  } else {
    copy_(target.detach(), source.detach());
  }
}

Tensor tensor_of(const Operand& argument) {
  return argument.tensor() ? *argument.tensor() : Tensor{};
}

}  // namespace

class CapturedCall::BackwardNode final : public Node {
 public:
  BackwardNode(std::shared_ptr<CapturedCall> call, const Tensor& result, const Tensors& sources,
               stepscope_origin origin)
      : Node{operator_name, layout_of(result), result.device(), edges_of(*call, sources), origin},
        call_{std::move(call)} {
    call_->awaits_backward_ = true;
    // The backward graph reads captured tensors in place, so they must not change before it runs.
    for (std::size_t index = call_->argument_count_; index < sources.size(); ++index) {
      if (!call_->inputs_[index].is_written) save(sources[index]);
    }
  }
  ~BackwardNode() override { let_go(); }

  Tensors backward(Tensor& gradient) override {
    copy_(call_->result_gradient_, gradient);
    call_->run(*call_->backward_);
    Tensors gradients(edges().size());
    for (std::size_t index = 0; index < gradients.size(); ++index) {
      if (edges()[index]) gradients[index] = clone(call_->inputs_[index].tensor.grad());
    }
    return gradients;
  }

  void release() override {
    Node::release();
    let_go();
  }

 private:
  // What the result does not depend on gets no gradient, rather than zeros.
  static Edges edges_of(const CapturedCall& call, const Tensors& sources) {
    Edges edges(sources.size());
    for (std::size_t index = 0; index < sources.size(); ++index) {
      const Tensor& input = call.inputs_[index].tensor;
      if (input.defined() && input.grad().defined()) edges[index] = gradient_edge(sources[index]);
    }
    return edges;
  }

  void let_go() {
    if (call_) std::exchange(call_, nullptr)->awaits_backward_ = false;
  }

  std::shared_ptr<CapturedCall> call_;
};

CapturedCall::CapturedCall(const Graph& graph, std::span<const Operand> arguments,
                           const Tensors& captured)
    : device_{graph.devices.front()},
      launch_queue_{gpu::current_queue(device_)},
      capture_queue_{gpu::borrow_queue(device_.index(), gpu::Purpose::graph)},
      argument_count_{arguments.size()},
      inputs_(arguments.size()) {
  for (std::size_t place = 0; place < arguments.size(); ++place) {
    const Tensor given = tensor_of(arguments[place]);
    if (!given.defined()) continue;
    inputs_[place].tensor = empty_as(layout_of(given), device_, {MemoryRole::input, true})
                                .set_requires_grad(given.requires_grad());
  }
  for (const Tensor& tensor : captured) {
    inputs_.push_back({tensor.detach().set_requires_grad(tensor.requires_grad())});
    storage_of(tensor).note_use(launch_queue_);
  }
  gpu::wait_for(launch_queue_, *capture_queue_);  // For the last graph that had this pool.
  capture_forward(take_out_draws(graph), arguments);
  capture_backward();
}

// A launch may still be running. Whoever takes or frees the pool next waits for its stream.
CapturedCall::~CapturedCall() {
  try {
    gpu::wait_for(*capture_queue_, launch_queue_);
  } catch (const std::exception&) {
    return;  // CUDA has failed for good or is shutting down, so nothing is running.
  }
}

bool CapturedCall::has_memory_of(const Tensors& captured) const {
  return std::ranges::equal(captured, captured_inputs(), [](const Tensor& now, const Input& then) {
    return &storage_of(now) == &storage_of(then.tensor) && layout_of(now) == layout_of(then.tensor);
  });
}

bool CapturedCall::is_free() const {
  return !awaits_backward_ && gpu::current_queue(device_) == launch_queue_;
}

Tensors CapturedCall::launch(std::span<const Operand> arguments, const Tensors& captured) {
  OperatorScope scope{operator_name};
  if (wants_detail()) scope.open_span({});
  Tensors sources;
  for (const Operand& argument : arguments) {
    const Tensor& place = inputs_[sources.size()].tensor;
    sources.push_back(tensor_of(argument));
    if (place.defined()) copy_memory(place, sources.back());
  }
  sources.insert(sources.end(), captured.begin(), captured.end());
  auto next_drawn = drawn_.begin();
  for (const Action& draw : draws_) {
    for (const Tensor& values : draw.run({})) copy_memory(*next_drawn++, values);
  }

  run(*forward_);
  for (const Input& input : captured_inputs()) {
    if (input.is_written) storage_of(input.tensor).note_change();
  }

  Tensors results(results_.size());
  for (std::size_t index = 0; index < results.size(); ++index) {
    const Tensor& kept = results_[index];
    if (!kept.defined()) continue;
    results[index] = empty_as(layout_of(kept), device_, {kept.role()});
    copy_memory(results[index], kept);
  }
  if (backward_) {
    const Tensor& result = results[differentiable_result_];
    result.impl().node =
        std::make_shared<BackwardNode>(shared_from_this(), result, sources, scope.origin());
  }
  return results;
}

// A step with no input and no operator draws numbers, or skips those that nothing uses.
Graph CapturedCall::take_out_draws(Graph graph) {
  const auto is_draw = [](const Step& step) { return step.inputs.empty() && !step.action.op; };
  for (const Step& step : graph.steps) {
    if (!is_draw(step)) continue;
    draws_.push_back(step.action);
    for (const int value : step.outputs) {
      graph.captured.push_back(value);
      drawn_.push_back(empty_as(graph.values[value].layout, device_, {}));
    }
  }
  std::erase_if(graph.steps, is_draw);
  return graph;
}

void CapturedCall::capture_forward(const Graph& graph, std::span<const Operand> arguments) {
  std::vector<Operand> operands{arguments.begin(), arguments.end()};
  Tensors outside;
  std::vector<std::pair<std::uint64_t, std::shared_ptr<Node>>> before(inputs_.size());
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const Tensor& tensor = inputs_[index].tensor;
    if (!tensor.defined()) continue;
    before[index] = {storage_of(tensor).version(), gradient_edge(tensor)};
    if (index < argument_count_) {
      operands[index] = tensor;
    } else {
      outside.push_back(tensor);
    }
  }
  outside.insert(outside.end(), drawn_.begin(), drawn_.end());

  forward_ = gpu::capture(*capture_queue_, [&] { results_ = replay(graph, operands, outside); });

  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    Input& input = inputs_[index];
    if (!input.tensor.defined()) continue;
    input.is_written = storage_of(input.tensor).version() != before[index].first;
    if (input.is_written && index < argument_count_) {
      throw std::invalid_argument{"it changes an argument in place"};
    }
    if (gradient_edge(input.tensor) != before[index].second) {
      throw std::invalid_argument{"it gives a captured tensor a history"};
    }
  }
}

void CapturedCall::capture_backward() {
  const auto has_history = [](const Tensor& each) {
    return each.defined() && each.requires_grad();
  };
  if (std::ranges::count_if(results_, has_history) > 1) {
    throw std::invalid_argument{"more than one of its results requires a gradient"};
  }
  const auto result = std::ranges::find_if(results_, has_history);
  if (result == results_.end()) return;
  differentiable_result_ = static_cast<int>(result - results_.begin());
  result_gradient_ = empty_as(Layout::contiguous(result->dtype(), result->shape()), device_,
                              {MemoryRole::autograd_detail});
  // Retained, so that this graph never writes over what the forward one saved, and can run again.
  backward_ = gpu::capture(*capture_queue_,
                           [&] { result->backward(result_gradient_, {.retain_graph = true}); });
}

void CapturedCall::run(const gpu::CapturedWork& work) const {
  gpu::naming_errors({}, [&] { work.launch(launch_queue_); });
}

}  // namespace stepscope::engine
