// A vector of floats with the operators and maths functions of a single float.
//
// Highway includes each file that uses this once for every instruction set, and picks one at run
// time. So the guard below toggles, and everything is in that instruction set's namespace.
#if defined(STEPSCOPE_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STEPSCOPE_CPU_LANES_INL_H
#undef STEPSCOPE_CPU_LANES_INL_H
#else
#define STEPSCOPE_CPU_LANES_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <cmath>
#include <cstdint>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace stepscope::engine::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
constexpr Tag tag;
constexpr std::int64_t lane_count = hn::MaxLanes(tag);
constexpr float infinity = std::numeric_limits<float>::infinity();

struct Lanes {
  HWY_INLINE Lanes(hn::Vec<Tag> vector) : raw{vector} {}
  HWY_INLINE Lanes(float value) : raw{hn::Set(tag, value)} {}
  hn::Vec<Tag> raw;
};

struct Mask {
  hn::Mask<Tag> raw;
};

HWY_INLINE Lanes operator+(Lanes a, Lanes b) { return hn::Add(a.raw, b.raw); }
HWY_INLINE Lanes operator-(Lanes a, Lanes b) { return hn::Sub(a.raw, b.raw); }
HWY_INLINE Lanes operator*(Lanes a, Lanes b) { return hn::Mul(a.raw, b.raw); }
HWY_INLINE Lanes operator/(Lanes a, Lanes b) { return hn::Div(a.raw, b.raw); }
HWY_INLINE Lanes operator-(Lanes a) { return hn::Neg(a.raw); }
HWY_INLINE Mask operator||(Mask a, Mask b) { return {hn::Or(a.raw, b.raw)}; }
HWY_INLINE Mask operator&&(Mask a, Mask b) { return {hn::And(a.raw, b.raw)}; }
HWY_INLINE Mask operator!(Mask a) { return {hn::Not(a.raw)}; }
HWY_INLINE Mask operator==(Lanes a, Lanes b) { return {hn::Eq(a.raw, b.raw)}; }
HWY_INLINE Mask operator!=(Lanes a, Lanes b) { return !(a == b); }
HWY_INLINE Mask operator<(Lanes a, Lanes b) { return {hn::Lt(a.raw, b.raw)}; }
HWY_INLINE Mask operator<=(Lanes a, Lanes b) { return {hn::Le(a.raw, b.raw)}; }
HWY_INLINE Mask operator>(Lanes a, Lanes b) { return b < a; }
HWY_INLINE Mask operator>=(Lanes a, Lanes b) { return b <= a; }

HWY_INLINE Lanes choose(Mask mask, Lanes yes, Lanes no) {
  return hn::IfThenElse(mask.raw, yes.raw, no.raw);
}
HWY_INLINE Mask isnan(Lanes a) { return {hn::IsNaN(a.raw)}; }
HWY_INLINE Lanes abs(Lanes a) { return hn::Abs(a.raw); }
HWY_INLINE Lanes floor(Lanes a) { return hn::Floor(a.raw); }
HWY_INLINE Lanes ceil(Lanes a) { return hn::Ceil(a.raw); }
HWY_INLINE Lanes rint(Lanes a) { return hn::Round(a.raw); }
HWY_INLINE Lanes sqrt(Lanes a) { return hn::Sqrt(a.raw); }
HWY_INLINE Lanes maximum(Lanes a, Lanes b) { return choose(a > b || isnan(a), a, b); }
HWY_INLINE float total(Lanes a) { return hn::ReduceSum(tag, a.raw); }
HWY_INLINE float largest(Lanes a) { return hn::ReduceMax(tag, a.raw); }

// One vector's worth of an array, or what is left at its end.
struct Chunk {
  std::int64_t first;
  std::int64_t count;

  HWY_INLINE Mask lanes() const { return {hn::FirstN(tag, count)}; }
  // Lanes past the end hold `filler`.
  HWY_INLINE Lanes load(const float* values, float filler = 0) const {
    if (count == lane_count) return hn::LoadU(tag, values + first);
    return hn::LoadNOr(hn::Set(tag, filler), tag, values + first, count);
  }
  HWY_INLINE void store(float* values, Lanes lanes) const {
    if (count == lane_count) {
      hn::StoreU(lanes.raw, tag, values + first);
    } else {
      hn::StoreN(lanes.raw, tag, values + first, count);
    }
  }
};

template <class Body>
HWY_INLINE void for_each_chunk(std::int64_t count, Body body) {
  std::int64_t first = 0;
  for (; first + lane_count <= count; first += lane_count) body(Chunk{first, lane_count});
  if (first < count) body(Chunk{first, count - first});
}

// Replaces the lanes that are `wanted` with what the C library computes.
HWY_NOINLINE inline Lanes by_lane(Lanes result, Mask wanted, Lanes a, Lanes b,
                                  float (*function)(float, float)) {
  float first[lane_count];
  float second[lane_count];
  hn::StoreU(a.raw, tag, first);
  hn::StoreU(b.raw, tag, second);
  for (int lane = 0; lane < lane_count; ++lane) first[lane] = function(first[lane], second[lane]);
  return choose(wanted, hn::LoadU(tag, first), result);
}

// Highway's functions hold on a range only. NaN and the rest of the line take the slow way.
template <float (*Exact)(float)>
HWY_INLINE Lanes within(Mask range, Lanes fast, Lanes a) {
  if (HWY_LIKELY(hn::AllTrue(tag, range.raw))) return fast;
  return by_lane(fast, !range, a, a, [](float value, float) { return Exact(value); });
}

HWY_INLINE Lanes pow(Lanes a, Lanes b) { return by_lane(a, a == a || isnan(a), a, b, ::powf); }

HWY_INLINE Lanes exp(Lanes a) {
  const Lanes bounded = hn::Clamp(a.raw, hn::Set(tag, -105), hn::Set(tag, 100));
  return choose(isnan(a), a, hn::Exp(tag, bounded.raw));
}

HWY_INLINE Lanes log(Lanes a) {
  return within<::logf>(a >= 0x1p-126f && a < infinity, hn::Log(tag, a.raw), a);
}

HWY_INLINE Lanes log1p(Lanes a) {
  return within<::log1pf>(a > -1 && a < 0x1p126f, hn::Log1p(tag, a.raw), a);
}

HWY_INLINE Lanes sin(Lanes a) { return within<::sinf>(abs(a) < 1e4f, hn::Sin(tag, a.raw), a); }
HWY_INLINE Lanes cos(Lanes a) { return within<::cosf>(abs(a) < 1e4f, hn::Cos(tag, a.raw), a); }
HWY_INLINE Lanes tanh(Lanes a) { return choose(isnan(a), a, hn::Tanh(tag, a.raw)); }

// Formula 7.1.26 of Abramowitz and Stegun, and near zero, where that loses digits, the Taylor
// series.
HWY_INLINE Lanes erf(Lanes a) {
  const Lanes square = a * a;
  const Lanes t = 1 / (1 + 0.3275911f * abs(a));
  const Lanes tail =
      t * (0.254829592f +
           t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
  const Lanes far = hn::CopySign((1 - tail * exp(-square)).raw, a.raw);
  const Lanes near =
      a *
      (1.128379167f + square * (-0.376126389f + square * (0.112837917f - square * 0.026866171f)));
  return choose(square < 0.0625f, near, far);
}

}  // namespace stepscope::engine::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
