// 16-bit floats for generated kernels. NVRTC comes without the toolkit's headers, so these convert
// with arithmetic on bits, to the nearest and ties to even.
#pragma once

namespace stepscope::engine::cuda {

constexpr unsigned bits_of(float value) { return __builtin_bit_cast(unsigned, value); }
constexpr float float_of(unsigned bits) { return __builtin_bit_cast(float, bits); }

struct Bf16 {
  static Bf16 nearest(float value) {
    const unsigned wide = bits_of(value);
    const unsigned rounded = (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
    return {static_cast<unsigned short>(value != value ? 0x7fff : rounded)};
  }

  float widened() const { return float_of(static_cast<unsigned>(bits) << 16); }

  unsigned short bits;
};

struct F16 {
  static F16 nearest(float value) {
    const float size = float_of(bits_of(value) & 0x7fffffff);
    const unsigned wide = bits_of(size);
    unsigned rounded = (wide - ((127 - 15) << 23) + 0xfff + (wide >> 13 & 1)) >> 13;
    // A subnormal counts steps of 2^-24, which is the spacing of floats above 0.5.
    if (size < 0x1p-14f) rounded = bits_of(size + 0.5f) - bits_of(0.5f);
    if (size >= 0x1p16f) rounded = 0x7c00;
    if (size != size) rounded = 0x7fff;
    return {static_cast<unsigned short>(rounded | (bits_of(value) >> 16 & 0x8000))};
  }

  float widened() const {
    const unsigned moved = (bits & 0x7fffu) << 13;
    const bool is_finite = (bits & 0x7c00) != 0x7c00;
    const unsigned size = is_finite ? bits_of(float_of(moved) * 0x1p112f) : moved | 0x7f800000;
    return float_of(size | (bits & 0x8000u) << 16);
  }

  unsigned short bits;
};

}  // namespace stepscope::engine::cuda
