#include "tests/rig/libraries/view.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "tests/rig/rig.h"

namespace stepscope::rig {
namespace {

template <class Element, class Visit>
void walk_as(const View& view, const Visit& visit) {
  const auto& [sizes, strides] = std::pair{view.sizes, view.strides};
  for (std::int64_t i = 0; i < sizes[0]; ++i) {
    for (std::int64_t j = 0; j < sizes[1]; ++j) {
      for (std::int64_t k = 0; k < sizes[2]; ++k) {
        Element* row =
            static_cast<Element*>(view.first) + i * strides[0] + j * strides[1] + k * strides[2];
        for (std::int64_t l = 0; l < sizes[3]; ++l) visit(row[l * strides[3]]);
      }
    }
  }
}

template <class Visit>
void walk(const View& view, const Visit& visit) {
  if (view.type == Number::bf16) {
    walk_as<__nv_bfloat16>(view, visit);
  } else if (view.type == Number::f16) {
    walk_as<__half>(view, visit);
  } else {
    walk_as<float>(view, visit);
  }
}

}  // namespace

std::size_t size_of(Number type) { return type == Number::bf16 || type == Number::f16 ? 2 : 4; }

float round_to(Number type, float value) {
  if (type == Number::bf16) return __bfloat162float(__float2bfloat16(value));
  if (type == Number::f16) return __half2float(__float2half(value));
  if (type == Number::f32 || !std::isfinite(value)) return value;
  // TF32 keeps 10 of the 23 bits, and the hardware's conversion rounds ties away from zero.
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000U) & ~0x1fffU);
}

bool View::is_on_device() const {
  std::int64_t last = 0;
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) last += (sizes[dim] - 1) * strides[dim];
  return is_device_memory(first, (last + 1) * size_of(type));
}

std::vector<float> View::read(Number rounding) const {
  std::vector<float> values(count());
  float* next = values.data();
  walk(*this, [&](const auto& element) { *next++ = static_cast<float>(element); });
  if (rounding != Number::f32 && rounding != type) {
    for (float& value : values) value = round_to(rounding, value);
  }
  return values;
}

void View::write(const std::vector<float>& values) const {
  const float* next = values.data();
  walk(*this, [&](auto& element) { element = *next++; });
}

void blend(float alpha, std::vector<float>& values, float beta, const View& previous) {
  for (float& value : values) value *= alpha;
  if (beta == 0) return;
  const std::vector<float> terms = previous.read();
  for (std::size_t i = 0; i < values.size(); ++i) values[i] += beta * terms[i];
}

void spoil(void* workspace, std::size_t bytes) {
  if (bytes > 0) std::memset(workspace, 0xff, bytes);
}

}  // namespace stepscope::rig
