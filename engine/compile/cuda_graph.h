// Decides when the calls of one graph go to the GPU as a CUDA graph.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "engine/compile/graph.h"

namespace stepscope::engine {

class CapturedCall;
class Reporter;

class CudaGraph {
 public:
  // Nothing if this call must launch its kernels one by one, as `replay` does.
  std::optional<Tensors> run(const Graph& graph, std::span<const Operand> arguments,
                             const Tensors& captured, const Reporter& reporter);

 private:
  std::mutex mutex_;
  bool is_warm_ = false;
  bool is_refused_ = false;
  std::shared_ptr<CapturedCall> call_;
};

}  // namespace stepscope::engine
