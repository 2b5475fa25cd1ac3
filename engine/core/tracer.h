// Lets the compiler and the model summary watch what a thread asks of the engine.
#pragma once

#include <stepscope/probe.h>

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "engine/core/operator.h"

namespace stepscope::nn {
class ModuleBase;
}

namespace stepscope::engine {

// One of the few things that all operators come down to, in a form that can be done again.
struct Action {
  std::function<Tensors(std::span<const Tensor> inputs)> run;
  std::shared_ptr<const Operator> op{};  // Set if `run` only dispatches it.
  bool writes_first_input = false;
  std::function<void()> skip{};  // What must still happen if nothing uses the outputs.
};

// A call of a module or of a composite operator.
struct Region {
  const nn::ModuleBase* module = nullptr;
  std::string_view path{};
  stepscope_site site = 0;
  const OperatorName* composite = nullptr;
};

class Tracer {
 public:
  virtual ~Tracer() = default;

  // Runs the action. What it does in turn is not traced.
  virtual Tensors trace(Action action, std::span<const Tensor> inputs);
  virtual void enter(const Region& region, std::span<const Tensor> inputs) = 0;
  // Only a module names its outputs.
  virtual void leave(std::span<const Tensor> outputs) = 0;
  // The function looks at a tensor's shape or dtype.
  virtual void note_layout_read(const Tensor& /*tensor*/) {}
  virtual void note_training_mode(const std::shared_ptr<const bool>& /*flag*/) {}
  // `operation` is about to do something that no action stands for.
  virtual void note_break(std::string_view /*operation*/, std::string_view /*cause*/) {}
};

inline constinit thread_local Tracer* active_tracer = nullptr;

// While one lives, this thread has this tracer, or none.
class TracerScope {
 public:
  explicit TracerScope(Tracer* tracer) : outer_{std::exchange(active_tracer, tracer)} {}
  ~TracerScope() { active_tracer = outer_; }
  TracerScope(const TracerScope&) = delete;
  TracerScope& operator=(const TracerScope&) = delete;

 private:
  Tracer* outer_;
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): other tracers keep the action.
inline Tensors Tracer::trace(Action action, std::span<const Tensor> inputs) {
  const TracerScope untraced{nullptr};
  return action.run(inputs);
}

// Call it before anything that a graph could not repeat. The two words make one sentence.
inline void graph_break(std::string_view operation, std::string_view cause = "cannot be traced") {
  if (active_tracer) active_tracer->note_break(operation, cause);
}

}  // namespace stepscope::engine
