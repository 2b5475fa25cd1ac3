// The guards on what a function uses without being given it: tensors and modules' training modes.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/compile/signature.h"
#include "engine/core/operator.h"
#include "engine/core/structure.h"

namespace stepscope::engine {

// It keeps none of them alive.
class Captures {
 public:
  enum class State : std::uint8_t {
    valid,
    doubtful,  // Something may have been replaced, and only running the function can tell.
    changed,   // The same tensors or modules, in a state that needs another variant.
  };

  void add(const Tensor& tensor);
  void add(const std::shared_ptr<const bool>& training);
  // Ends the trace. False if a captured tensor has died, so that the graph could never run.
  bool seal();
  Tensors tensors() const;  // Those that are alive.
  void forget_tensors() { tensors_.clear(); }

  // If they are valid, `tensors` holds the captured ones, in the order in which they were added.
  State check(Tensors& tensors, Mismatch* why = nullptr) const;
  // How the first tensor that is not among the newer captures was replaced.
  std::optional<Mismatch> replacement_in(const Captures& newer) const;

 private:
  struct CapturedTensor {
    std::weak_ptr<TensorImpl> impl;
    TensorGuard guard;
    std::uint32_t replacements = 0;
  };

  struct TrainingMode {
    std::weak_ptr<const bool> flag;
    bool value;
  };

  std::vector<CapturedTensor> tensors_;
  std::vector<TrainingMode> modes_;
  std::uint64_t structure_version_ = structure_version;
};

}  // namespace stepscope::engine
