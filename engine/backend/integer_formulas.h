// The element-wise formulas on integers, for all back ends: `add_of(a, b, c)` and so on.
#pragma once

#include <cstdint>

#include "engine/backend/functions.h"

namespace stepscope::engine::integers {

// An i64 whose arithmetic wraps instead of being undefined.
struct Integer {
  constexpr Integer(std::int64_t number) : value{number} {}
  static constexpr Integer wrapped(std::uint64_t bits) { return static_cast<std::int64_t>(bits); }
  constexpr std::uint64_t bits() const { return value; }

  std::int64_t value;
};

constexpr Integer operator+(Integer a, Integer b) { return Integer::wrapped(a.bits() + b.bits()); }
constexpr Integer operator-(Integer a, Integer b) { return Integer::wrapped(a.bits() - b.bits()); }
constexpr Integer operator*(Integer a, Integer b) { return Integer::wrapped(a.bits() * b.bits()); }
constexpr Integer operator-(Integer a) { return 0 - a; }
constexpr bool operator==(Integer a, Integer b) { return a.value == b.value; }
constexpr bool operator<(Integer a, Integer b) { return a.value < b.value; }
constexpr bool operator>(Integer a, Integer b) { return b < a; }
constexpr bool operator<=(Integer a, Integer b) { return !(b < a); }
constexpr bool operator>=(Integer a, Integer b) { return !(a < b); }
constexpr Integer choose(bool mask, Integer yes, Integer no) { return mask ? yes : no; }
constexpr Integer abs(Integer a) { return a < 0 ? -a : a; }
constexpr Integer floor(Integer a) { return a; }
constexpr Integer ceil(Integer a) { return a; }
constexpr Integer rint(Integer a) { return a; }
constexpr bool isnan(Integer) { return false; }

constexpr Integer pow(Integer base, Integer exponent) {
  if (exponent < 0 && abs(base) != 1) return 0;
  Integer result = 1;
  for (std::uint64_t bits = exponent.bits(); bits != 0; bits >>= 1) {
    if (bits & 1) result = result * base;
    base = base * base;
  }
  return result;
}

#define STEPSCOPE_DEFINE(name, formula)                                                            \
  constexpr Integer name##_of(Integer a, [[maybe_unused]] Integer b, [[maybe_unused]] Integer c) { \
    return formula;                                                                                \
  }
STEPSCOPE_EXACT_FUNCTIONS(STEPSCOPE_DEFINE)
STEPSCOPE_PREDICATES(STEPSCOPE_DEFINE)
#undef STEPSCOPE_DEFINE

}  // namespace stepscope::engine::integers
