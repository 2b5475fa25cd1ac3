// A graph's kernels as a CUDA graph, and those of its backward pass as another.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "engine/compile/graph.h"
#include "engine/gpu/runtime.h"

namespace stepscope::engine {

// A CUDA graph repeats addresses. So each launch copies the arguments to tensors that stay in
// place, and copies the results out. Captured tensors are used where they are. Random draws are
// made outside and copied in too, or they would repeat.
class CapturedCall : public std::enable_shared_from_this<CapturedCall> {
 public:
  // Runs nothing. The graph has one device. Throws with the reason if it cannot be captured.
  CapturedCall(const Graph& graph, std::span<const Operand> arguments, const Tensors& captured);
  ~CapturedCall();
  CapturedCall(const CapturedCall&) = delete;
  CapturedCall& operator=(const CapturedCall&) = delete;

  bool has_memory_of(const Tensors& captured) const;
  // False on another stream, and while the last launch's backward pass needs what that one saved.
  bool is_free() const;
  Tensors launch(std::span<const Operand> arguments, const Tensors& captured);

 private:
  class BackwardNode;

  // The stand-in for an argument or a captured tensor: a leaf, so that its gradient can be read.
  struct Input {
    Tensor tensor;
    bool is_written = false;
  };

  Graph take_out_draws(Graph graph);
  void capture_forward(const Graph& graph, std::span<const Operand> arguments);
  void capture_backward();
  void run(const gpu::CapturedWork& work) const;
  std::span<const Input> captured_inputs() const {
    return std::span{inputs_}.subspan(argument_count_);
  }

  Device device_;
  gpu::Queue launch_queue_;
  std::shared_ptr<const gpu::Queue> capture_queue_;  // It must outlive the tensors of its pool.

  std::size_t argument_count_;
  std::vector<Input> inputs_;  // The arguments, undefined for numbers, then the captured tensors.
  std::vector<Action> draws_;
  Tensors drawn_;
  Tensors results_;
  int differentiable_result_ = none;
  Tensor result_gradient_;

  std::unique_ptr<gpu::CapturedWork> forward_;
  std::unique_ptr<gpu::CapturedWork> backward_;
  std::atomic<bool> awaits_backward_ = false;
};

}  // namespace stepscope::engine
