#include "engine/compile/cuda_graph.h"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "engine/compile/captured_call.h"
#include "engine/compile/reporter.h"

namespace stepscope::engine {
namespace {

void expect_capturable(const Graph& graph) {
  if (graph.devices.size() > 1) throw std::invalid_argument{"it works on more than one device"};
  // Results are copied out of the graph's memory, so they could not alias anything.
  std::set memories{Value::outside_memory};
  for (const int result : graph.results) {
    if (result != none && !memories.insert(graph.values[result].memory).second) {
      throw std::invalid_argument{"a result shares memory with an input or with another result"};
    }
  }
}

}  // namespace

std::optional<Tensors> CudaGraph::run(const Graph& graph, std::span<const Operand> arguments,
                                      const Tensors& captured, const Reporter& reporter) {
  if (std::ranges::none_of(graph.devices, &Device::is_cuda)) return std::nullopt;
  const std::unique_lock lock{mutex_, std::try_to_lock};
  // One ordinary call first compiles the fused kernels and lets the libraries choose theirs.
  if (!lock || is_refused_ || !std::exchange(is_warm_, true)) return std::nullopt;

  if (call_ && !call_->has_memory_of(captured)) call_ = nullptr;
  if (!call_) {
    try {
      expect_capturable(graph);
      call_ = std::make_shared<CapturedCall>(graph, arguments, captured);
    } catch (const std::exception& error) {
      is_refused_ = true;
      reporter.no_cuda_graph(error.what());
      return std::nullopt;
    }
  }
  if (!call_->is_free()) return std::nullopt;
  return call_->launch(arguments, captured);
}

}  // namespace stepscope::engine
