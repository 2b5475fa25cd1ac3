// Random numbers as pure functions of a seed and a position, so that any thread can make any one.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "engine/backend/host_device.h"

namespace stepscope::engine {

// The finaliser of SplitMix64.
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

constexpr std::uint64_t random_bits(std::uint64_t seed, std::uint64_t position) {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  return scramble(scramble(seed + golden_ratio) + position * golden_ratio);
}

// In [0, 1), with so few digits that a type with this precision holds it without rounding up to 1.
constexpr double uniform_from(std::uint64_t bits, int digits) {
  return static_cast<double>(bits >> (64 - digits) << (53 - digits)) * 0x1p-53;
}

// The Box-Muller transform of the two halves of the bits.
STEPSCOPE_HOST_DEVICE inline float normal_from(std::uint64_t bits) {
  const float radius = (static_cast<float>(bits >> 32) + 0.5f) * 0x1p-32f;
  const float turn = static_cast<float>(bits & 0xffffff) * 0x1p-24f;
  return std::sqrt(-2 * std::log(radius)) * std::cos(2 * std::numbers::pi_v<float> * turn);
}

}  // namespace stepscope::engine
