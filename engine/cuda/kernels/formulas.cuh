// Each element-wise function as a type, so that it shows in the name of its kernel.
#pragma once

#include "engine/backend/functions.h"
#include "engine/cuda/kernels/reals.cuh"

namespace stepscope::engine::cuda {

#define STEPSCOPE_DEFINE(name, expression)                                                         \
  namespace reals {                                                                                \
  __device__ inline float name##_of(float a, [[maybe_unused]] float b, [[maybe_unused]] float c) { \
    return expression;                                                                             \
  }                                                                                                \
  }                                                                                                \
  namespace formula {                                                                              \
  struct name {                                                                                    \
    __device__ static float of(float a, float b, float c) { return reals::name##_of(a, b, c); }    \
  };                                                                                               \
  }
// NOLINTNEXTLINE(readability-identifier-naming): the types are named as their functions are.
STEPSCOPE_FUNCTIONS(STEPSCOPE_DEFINE)
#undef STEPSCOPE_DEFINE

}  // namespace stepscope::engine::cuda
