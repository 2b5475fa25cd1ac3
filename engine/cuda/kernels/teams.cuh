// Threads that work on one row together, in blocks that teams_for has shaped.
#pragma once

#include <limits>

#include "engine/backend/integer_formulas.h"
#include "engine/cuda/kernels/formulas.cuh"
#include "engine/cuda/kernels/packs.cuh"
#include "engine/cuda/kernels/plan.h"

namespace stepscope::engine::cuda {

constexpr float infinity = std::numeric_limits<float>::infinity();

// Each has the value that changes nothing.
struct Sum {
  template <class T>
  static constexpr T neutral = 0;
  __device__ static float of(float a, float b) { return a + b; }
  __device__ static Int64 of(Int64 a, Int64 b) { return integers::add_of(a, b, b).value; }
};

struct Maximum {
  template <class T>
  static constexpr T neutral = std::is_same_v<T, float> ? -std::numeric_limits<T>::infinity()
                                                        : std::numeric_limits<T>::lowest();
  __device__ static float of(float a, float b) { return formula::maximum::of(a, b, b); }
  __device__ static Int64 of(Int64 a, Int64 b) { return integers::maximum_of(a, b, b).value; }
};

struct Minimum {
  template <class T>
  static constexpr T neutral =
      std::is_same_v<T, float> ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
  __device__ static float of(float a, float b) { return formula::minimum::of(a, b, b); }
  __device__ static Int64 of(Int64 a, Int64 b) { return integers::minimum_of(a, b, b).value; }
};

__device__ inline Int64 team_number() {
  return static_cast<Int64>(blockIdx.x) * blockDim.y + threadIdx.y;
}

template <class Fold, class T>
__device__ T fold_lanes(T value, unsigned lanes) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = Fold::of(value, __shfl_xor_sync(0xffffffff, value, distance));
  }
  return value;
}

// Gives each thread the fold of its team's values. Every thread of the block must call it, even if
// its team has no row.
template <class Fold, class T>
__device__ T fold_team(T value) {
  if (blockDim.x <= warp_threads) return fold_lanes<Fold>(value, blockDim.x);
  __shared__ T of_warps[max_block_threads / warp_threads];
  const unsigned warps = blockDim.x / warp_threads;
  T* const of_team = of_warps + threadIdx.y * warps;
  value = fold_lanes<Fold>(value, warp_threads);
  __syncthreads();  // An earlier call may still be reading.
  if (threadIdx.x % warp_threads == 0) of_team[threadIdx.x / warp_threads] = value;
  __syncthreads();
  return fold_lanes<Fold>(of_team[threadIdx.x & (warps - 1)], warps);
}

// Calls visit(column, count) for this thread's packs of a row.
template <class Visit>
__device__ __forceinline__ void for_my_packs(Int64 length, Visit visit) {
#pragma unroll 1
  for (Int64 column = threadIdx.x * pack_width; column < length;
       column += blockDim.x * pack_width) {
    visit(column, length - column < pack_width ? static_cast<int>(length - column) : pack_width);
  }
}

// Calls visit(lane) for the first `count` lanes, in a way that keeps packs in registers.
template <class Visit>
__device__ __forceinline__ void for_lanes(int count, Visit visit) {
#pragma unroll
  for (int lane = 0; lane < pack_width; ++lane) {
    if (lane < count) visit(lane);
  }
}

}  // namespace stepscope::engine::cuda
