// 16-bit floats, converted by the GPU's own instructions.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace stepscope::engine::cuda {

struct Bf16 {
  __device__ static Bf16 nearest(float value) {
    return {__nv_bfloat16_raw(__float2bfloat16_rn(value)).x};
  }
  __device__ float widened() const { return __uint_as_float(static_cast<unsigned>(bits) << 16); }

  unsigned short bits;
};

struct F16 {
  __device__ static F16 nearest(float value) { return {__half_raw(__float2half_rn(value)).x}; }
  __device__ float widened() const { return __half2float(__half_raw{bits}); }

  unsigned short bits;
};

}  // namespace stepscope::engine::cuda
