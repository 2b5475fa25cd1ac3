#include "engine/cpu/narrow_floats.h"

#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/narrow_floats.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stepscope::engine::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class From, class To>
void convert_lanes(const From* from, To* to, std::size_t length) {
  const hn::Rebind<From, hn::ScalableTag<float>> source;
  const hn::Rebind<To, hn::ScalableTag<float>> target;
  for (std::size_t done = 0; done < length; done += hn::Lanes(source)) {
    const auto values = hn::LoadN(source, from + done, length - done);
    if constexpr (std::is_same_v<To, float>) {
      hn::StoreN(hn::PromoteTo(target, values), target, to + done, length - done);
    } else {
      hn::StoreN(hn::DemoteTo(target, values), target, to + done, length - done);
    }
  }
}

void from_bf16(const hwy::bfloat16_t* from, float* to, std::size_t length) {
  convert_lanes(from, to, length);
}

void from_f16(const hwy::float16_t* from, float* to, std::size_t length) {
  convert_lanes(from, to, length);
}

void to_bf16(const float* from, hwy::bfloat16_t* to, std::size_t length) {
  convert_lanes(from, to, length);
}

void to_f16(const float* from, hwy::float16_t* to, std::size_t length) {
  convert_lanes(from, to, length);
}

}  // namespace
}  // namespace stepscope::engine::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stepscope::engine::cpu {

HWY_EXPORT(from_bf16);
HWY_EXPORT(from_f16);
HWY_EXPORT(to_bf16);
HWY_EXPORT(to_f16);

void convert_dense(const hwy::bfloat16_t* from, float* to, std::int64_t length) {
  HWY_DYNAMIC_DISPATCH(from_bf16)(from, to, length);
}

void convert_dense(const hwy::float16_t* from, float* to, std::int64_t length) {
  HWY_DYNAMIC_DISPATCH(from_f16)(from, to, length);
}

void convert_dense(const float* from, hwy::bfloat16_t* to, std::int64_t length) {
  HWY_DYNAMIC_DISPATCH(to_bf16)(from, to, length);
}

void convert_dense(const float* from, hwy::float16_t* to, std::int64_t length) {
  HWY_DYNAMIC_DISPATCH(to_f16)(from, to, length);
}

}  // namespace stepscope::engine::cpu
#endif
