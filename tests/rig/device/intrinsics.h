// The functions that CUDA has beyond the C library's. Fast approximations are exact here.
#pragma once
#pragma GCC system_header

#include <math.h>

#include <type_traits>

#include "tests/rig/device/kernel.h"

// The C library keeps these names for itself.
#define __expf expf
#define __logf logf

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __fmul_rn(float x, float y) { return x * y; }
inline float __fadd_rn(float x, float y) { return x + y; }

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline unsigned __umulhi(unsigned x, unsigned y) { return std::uint64_t{x} * y >> 32; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return static_cast<unsigned __int128>(x) * y >> 64;
}

template <class X, class Y>
  requires std::is_arithmetic_v<X> && std::is_arithmetic_v<Y>
std::common_type_t<X, Y> min(X x, Y y) {
  return x < y || y != y ? x : y;
}
template <class X, class Y>
  requires std::is_arithmetic_v<X> && std::is_arithmetic_v<Y>
std::common_type_t<X, Y> max(X x, Y y) {
  return x > y || y != y ? x : y;
}

template <class T>
T __ldg(const T* address) {
  return *address;
}
template <class T>
void __stwb(T* address, T value) {
  *address = value;
}

[[noreturn]] inline void __trap() { stepscope::rig::trap(); }
