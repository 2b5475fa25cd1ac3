// Moves packs of elements between registers, as f32 or i64, and memory of any dtype. All threads
// take the same branch on a dtype, which costs less than a kernel for each would cost to build.
// Generated kernels are made of this text too, so it uses no library.
#pragma once

#include "engine/cuda/kernels/narrow_floats.cuh"
#include "engine/cuda/kernels/walk.h"

namespace stepscope::engine::cuda {

template <class T, int Width = pack_width>
struct alignas(sizeof(T) * Width < 16 ? sizeof(T) * Width : 16) Pack {
  __device__ T& operator[](int lane) { return lanes[lane]; }
  __device__ const T& operator[](int lane) const { return lanes[lane]; }

  T lanes[Width];
};

__device__ __forceinline__ Int64 thread_number() {
  return static_cast<Int64>(blockIdx.x) * blockDim.x + threadIdx.x;
}

// As on the CPU, NaN and what is out of range give the lowest.
__device__ __forceinline__ Int64 to_integer(float value) {
  return fabsf(value) < 0x1p63f ? static_cast<Int64>(value) : -0x7fffffffffffffff - 1;
}
__device__ __forceinline__ Int64 to_integer(Int64 value) { return value; }

// Conversions in two steps: an element to the number that it stands for, and that to another type.
__device__ __forceinline__ float number_in(float element) { return element; }
__device__ __forceinline__ float number_in(Bf16 element) { return element.widened(); }
__device__ __forceinline__ float number_in(F16 element) { return element.widened(); }
__device__ __forceinline__ Int64 number_in(Int64 element) { return element; }
__device__ __forceinline__ Int64 number_in(unsigned char element) { return element; }
__device__ __forceinline__ Int64 number_in(bool element) { return element; }

template <class T>
__device__ __forceinline__ void assign(float& to, T number) {
  to = static_cast<float>(number);
}
template <class T>
__device__ __forceinline__ void assign(Bf16& to, T number) {
  to = Bf16::nearest(static_cast<float>(number));
}
template <class T>
__device__ __forceinline__ void assign(F16& to, T number) {
  to = F16::nearest(static_cast<float>(number));
}
template <class T>
__device__ __forceinline__ void assign(Int64& to, T number) {
  to = to_integer(number);
}
template <class T>
__device__ __forceinline__ void assign(unsigned char& to, T number) {
  to = static_cast<unsigned char>(to_integer(number));
}
template <class T>
__device__ __forceinline__ void assign(bool& to, T number) {
  to = number != 0;
}

template <class To, class From, int Width>
__device__ __forceinline__ Pack<To, Width> converted(Pack<From, Width> from) {
  Pack<To, Width> to;
  for (int lane = 0; lane < Width; ++lane) assign(to[lane], number_in(from[lane]));
  return to;
}

// Lanes from `count` on repeat the first element.
template <class Element, int Width>
__device__ __forceinline__ Pack<Element, Width> read(const Run& run, Int64 offset, int count) {
  const Element* const first = reinterpret_cast<const Element*>(run.data) + offset;
  if (run.is_packed && count == Width) return *reinterpret_cast<const Pack<Element, Width>*>(first);
  Pack<Element, Width> pack;
  for (int lane = 0; lane < Width; ++lane) pack[lane] = first[lane < count ? lane * run.stride : 0];
  return pack;
}

template <class Element, int Width>
__device__ __forceinline__ void write(const Run& run, Int64 offset, int count,
                                      Pack<Element, Width> pack) {
  Element* const first = reinterpret_cast<Element*>(run.data) + offset;
  if (run.is_packed && count == Width) {
    // The same store as an assignment, but one that the compiler cannot split into narrow ones.
    if constexpr (sizeof pack == sizeof(uint4)) {
      __stwb(reinterpret_cast<uint4*>(first), __builtin_bit_cast(uint4, pack));
    } else if constexpr (sizeof pack == sizeof(uint2)) {
      __stwb(reinterpret_cast<uint2*>(first), __builtin_bit_cast(uint2, pack));
    } else {
      *reinterpret_cast<Pack<Element, Width>*>(first) = pack;
    }
    return;
  }
  for (int lane = 0; lane < Width; ++lane) {
    if (lane < count) first[lane * run.stride] = pack[lane];
  }
}

// For a run that is known to be of f32, bf16 or f16.
template <class T = float, int Width = pack_width>
__device__ __forceinline__ Pack<T, Width> load_reals(const Run& run, Int64 offset, int count) {
  if (run.dtype == DType::f32) return converted<T>(read<float, Width>(run, offset, count));
  if (run.dtype == DType::bf16) return converted<T>(read<Bf16, Width>(run, offset, count));
  return converted<T>(read<F16, Width>(run, offset, count));
}

template <class T, int Width>
__device__ __forceinline__ void store_reals(const Run& run, Int64 offset, int count,
                                            Pack<T, Width> pack) {
  if (run.dtype == DType::f32) return write(run, offset, count, converted<float>(pack));
  if (run.dtype == DType::bf16) return write(run, offset, count, converted<Bf16>(pack));
  write(run, offset, count, converted<F16>(pack));
}

template <class T, int Width = pack_width>
__device__ __forceinline__ Pack<T, Width> load(const Run& run, Int64 offset, int count) {
  if (run.dtype <= DType::f16) return load_reals<T, Width>(run, offset, count);
  if (run.dtype == DType::i64) return converted<T>(read<Int64, Width>(run, offset, count));
  return converted<T>(read<unsigned char, Width>(run, offset, count));
}

template <class T, int Width>
__device__ __forceinline__ void store(const Run& run, Int64 offset, int count,
                                      Pack<T, Width> pack) {
  if (run.dtype <= DType::f16) return store_reals(run, offset, count, pack);
  if (run.dtype == DType::i64) return write(run, offset, count, converted<Int64>(pack));
  if (run.dtype == DType::boolean) return write(run, offset, count, converted<bool>(pack));
  write(run, offset, count, converted<unsigned char>(pack));
}

template <class T>
__device__ __forceinline__ T load_one(const Run& run, Int64 offset) {
  return load<T, 1>({run.data, 0, run.dtype, true}, offset, 1)[0];
}

template <class T>
__device__ __forceinline__ void store_one(const Run& run, Int64 offset, T value) {
  store({run.data, 0, run.dtype, true}, offset, 1, Pack<T, 1>{value});
}

template <class T, int Width = pack_width>
__device__ __forceinline__ Pack<T, Width> filled(T value) {
  Pack<T, Width> pack;
  for (int lane = 0; lane < Width; ++lane) pack[lane] = value;
  return pack;
}

}  // namespace stepscope::engine::cuda
