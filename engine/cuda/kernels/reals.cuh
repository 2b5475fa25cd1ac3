// The names that the formulas of engine/backend/functions.h use, for f32. Generated kernels are
// made of this text too, so it uses no library.
#pragma once

#include <cmath>

namespace stepscope::engine::cuda::reals {

__device__ inline float choose(bool mask, float yes, float no) { return mask ? yes : no; }
__device__ inline bool isnan(float a) { return a != a; }
__device__ inline float abs(float a) { return fabsf(a); }
__device__ inline float floor(float a) { return floorf(a); }
__device__ inline float ceil(float a) { return ceilf(a); }
__device__ inline float rint(float a) { return rintf(a); }
__device__ inline float sqrt(float a) { return sqrtf(a); }
__device__ inline float pow(float a, float b) { return powf(a, b); }
__device__ inline float exp(float a) { return expf(a); }
__device__ inline float log(float a) { return logf(a); }
__device__ inline float log1p(float a) { return log1pf(a); }
__device__ inline float sin(float a) { return sinf(a); }
__device__ inline float cos(float a) { return cosf(a); }
__device__ inline float tanh(float a) { return tanhf(a); }
__device__ inline float erf(float a) { return erff(a); }

}  // namespace stepscope::engine::cuda::reals
