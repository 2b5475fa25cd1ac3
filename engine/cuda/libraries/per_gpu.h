#pragma once

#include <map>
#include <mutex>

#include "engine/cuda/context.h"

namespace stepscope::engine::cuda {

// The current GPU's State, made on first use. It is never destroyed: by the time statics are, the
// driver may be gone.
template <class State>
State& state_of_current_gpu() {
  static std::mutex mutex;
  static auto* const states = new std::map<int, State>;
  const std::scoped_lock lock{mutex};
  return (*states)[current_gpu().index];
}

}  // namespace stepscope::engine::cuda
