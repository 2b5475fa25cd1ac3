// Moves strided device arrays of any floating type to and from dense floats.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace stepscope::rig {

// tf32 is only a rounding: no array is stored in it.
enum class Number : std::uint8_t { f32, tf32, bf16, f16 };

std::size_t size_of(Number);
float round_to(Number, float value);

struct View {
  void* first = nullptr;
  Number type = Number::f32;
  std::array<std::int64_t, 4> sizes{1, 1, 1, 1};
  std::array<std::int64_t, 4> strides{};

  std::int64_t count() const { return sizes[0] * sizes[1] * sizes[2] * sizes[3]; }
  bool is_on_device() const;
  // In row-major order.
  std::vector<float> read(Number rounding = Number::f32) const;
  void write(const std::vector<float>& values) const;
};

// values = alpha * values + beta * previous. As in BLAS, a beta of 0 reads nothing.
void blend(float alpha, std::vector<float>& values, float beta, const View& previous);

// Leaves in a workspace what a kernel might, so that sharing one by mistake gives NaN.
void spoil(void* workspace, std::size_t bytes);

inline bool is_aligned(const void* pointer, std::size_t bytes) {
  return reinterpret_cast<std::uintptr_t>(pointer) % bytes == 0;
}

}  // namespace stepscope::rig
