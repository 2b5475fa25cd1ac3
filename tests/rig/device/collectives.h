// CUDA's barriers, votes, shuffles and atomics.
#pragma once
#pragma GCC system_header

#include <type_traits>

#include "tests/rig/device/kernel.h"

constexpr int warpSize = stepscope::rig::warp_size;

namespace stepscope::rig {

// `source` gives the place to read in the caller's segment of the warp, from the caller's own.
template <class T, class Source>
T shuffle(unsigned mask, T value, int width, Source source) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t));
  std::uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  const Meeting meeting = meet_warp(mask, bits);
  const int place = meeting.own_lane % width;
  const int lane = meeting.own_lane - place + source(place);
  const bool is_present = lane >= 0 && (meeting.lanes >> lane & 1);
  bits = is_present ? meeting.values[lane] : ~std::uint64_t{};  // Undefined on a GPU.
  __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof(T));
  return value;
}

template <class T>
using Same = std::type_identity_t<T>;

}  // namespace stepscope::rig

inline void __syncthreads(int line = __builtin_LINE()) { stepscope::rig::meet_block(line, false); }
inline int __syncthreads_count(int vote, int line = __builtin_LINE()) {
  return stepscope::rig::meet_block(line, vote);
}
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  return __syncthreads_count(vote, line) != 0;
}
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) {
  return __syncthreads_count(!vote, line) == 0;
}
inline void __syncwarp(unsigned mask = ~0u) { stepscope::rig::meet_warp(mask, 0); }

inline unsigned __ballot_sync(unsigned mask, int vote) {
  const auto meeting = stepscope::rig::meet_warp(mask, vote != 0);
  unsigned votes = 0;
  for (int lane = 0; lane < warpSize; ++lane) votes |= unsigned{meeting.values[lane] != 0} << lane;
  return votes & meeting.lanes;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) {
  return stepscope::rig::shuffle(mask, value, width, [&](int) { return lane & (width - 1); });
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return stepscope::rig::shuffle(mask, value, width,
                                 [&](unsigned own) { return own >= delta ? own - delta : own; });
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return stepscope::rig::shuffle(
      mask, value, width, [&](unsigned own) { return own + delta < width ? own + delta : own; });
}
// A lane may read from an earlier segment, but not from a later one.
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = warpSize) {
  const int lane = (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % warpSize;
  return stepscope::rig::shuffle(mask, value, width, [&](int own) {
    const int place = (lane ^ flipped) - (lane - own);
    return place < width ? place : own;
  });
}

// Threads change only at the calls above, so every other operation is atomic and ordered.
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

template <class T>
T atomicExch(T* target, stepscope::rig::Same<T> value) {
  return std::exchange(*target, value);
}
template <class T>
T atomicAdd(T* target, stepscope::rig::Same<T> value) {
  return atomicExch(target, *target + value);
}
template <class T>
T atomicOr(T* target, stepscope::rig::Same<T> value) {
  return atomicExch(target, *target | value);
}
template <class T>
T atomicMax(T* target, stepscope::rig::Same<T> value) {
  return atomicExch(target, *target < value ? value : *target);
}
template <class T>
T atomicMin(T* target, stepscope::rig::Same<T> value) {
  return atomicExch(target, value < *target ? value : *target);
}
template <class T>
T atomicCAS(T* target, stepscope::rig::Same<T> expected, stepscope::rig::Same<T> value) {
  return atomicExch(target, *target == expected ? value : *target);
}
#define atomicCAS_system atomicCAS
#define atomicExch_system atomicExch
