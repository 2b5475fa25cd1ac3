#pragma once

#include <stepscope/precision.hpp>

#include "engine/cuda/context.h"

namespace stepscope::engine::cuda {

inline bool allows_tf32(MatmulPrecision precision, DType dtype) {
  return precision == MatmulPrecision::tf32 && dtype == DType::f32 &&
         current_gpu().capability >= 80;
}

}  // namespace stepscope::engine::cuda
