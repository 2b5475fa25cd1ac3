// The element-wise formulas on vectors of floats.
#include "engine/cpu/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/real_kernels.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stepscope::engine::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Lanes as_number(Lanes value) { return value; }
HWY_INLINE Lanes as_number(Mask mask) { return choose(mask, 1, 0); }

template <Lanes (*Formula)(Lanes, Lanes, Lanes)>
void apply(const float* a, const float* b, const float* c, float* result, std::int64_t count) {
  // Spare lanes hold 0.5, which is in every function's fast range.
  const auto compute = [=](Chunk chunk) HWY_ATTR {
    chunk.store(result, Formula(chunk.load(a, 0.5f), chunk.load(b, 0.5f), chunk.load(c, 0.5f)));
  };
  for_each_chunk(count, compute);
}

#undef STEPSCOPE_DEFINE
#define STEPSCOPE_DEFINE(name, formula)                                                     \
  HWY_INLINE Lanes name##_of(Lanes a, [[maybe_unused]] Lanes b, [[maybe_unused]] Lanes c) { \
    return as_number(formula);                                                              \
  }
STEPSCOPE_FUNCTIONS(STEPSCOPE_DEFINE)

TileKernel<float> find_kernel(Function function) {
#define STEPSCOPE_KERNEL(name, formula) apply<name##_of>,
  static constexpr TileKernel<float> kernels[] = {STEPSCOPE_FUNCTIONS(STEPSCOPE_KERNEL)};
  return kernels[static_cast<std::size_t>(function)];
}

}  // namespace
}  // namespace stepscope::engine::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stepscope::engine::cpu {

HWY_EXPORT(find_kernel);

TileKernel<float> real_kernel(Function function) {
  return HWY_DYNAMIC_DISPATCH(find_kernel)(function);
}

}  // namespace stepscope::engine::cpu
#endif
