// The optimizers' formulas are plain loops, which the compiler vectorises for each instruction set.
#include "engine/backend/update_formulas.h"
#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/staging.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/update.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stepscope::engine::cpu::HWY_NAMESPACE {
namespace {

template <class Formula, class... Values>
void apply(Formula formula, std::int64_t count, Values*... values) {
  parallel_for(count, sizeof...(values), [=](std::int64_t begin, std::int64_t end) HWY_ATTR {
    const Formula local = formula;  // No store can change this copy, so it stays in registers.
#pragma omp simd
    for (std::int64_t index = begin; index < end; ++index) local(values[index]...);
  });
}

void run_sgd(const SgdFormula& formula, std::int64_t count, float* parameter, float* velocity,
             const float* gradient) {
  if (velocity) {
    apply(formula, count, parameter, velocity, gradient);
  } else {
    apply(formula, count, parameter, gradient);
  }
}

void run_adam(const AdamFormula& formula, std::int64_t count, float* parameter, float* average,
              float* square_average, const float* gradient) {
  apply(formula, count, parameter, average, square_average, gradient);
}

}  // namespace
}  // namespace stepscope::engine::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stepscope::engine::cpu {

HWY_EXPORT(run_sgd);
HWY_EXPORT(run_adam);

void CpuBackend::sgd(const SgdUpdate& update, Arrays parameters, Arrays velocities,
                     Arrays gradients) {
  const SgdFormula formula{update};
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const Shape order = parameters[index].memory_order();
    const Staged parameter = Staged::input(parameters[index], order);
    std::optional<Staged> velocity;
    if (!velocities.empty()) velocity.emplace(velocities[index], order, DType::f32, true);
    HWY_DYNAMIC_DISPATCH(run_sgd)(formula, parameters[index].numel(), parameter.data(),
                                  velocity ? velocity->data() : nullptr,
                                  Staged::input(gradients[index], order).data());
    parameter.commit();
    if (velocity) velocity->commit();
  }
}

void CpuBackend::adam(const AdamUpdate& update, Arrays parameters, Arrays averages,
                      Arrays square_averages, Arrays gradients) {
  const AdamFormula formula{update};
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const Shape order = parameters[index].memory_order();
    const Staged parameter = Staged::input(parameters[index], order);
    const Staged average = Staged::input(averages[index], order);
    const Staged square_average = Staged::input(square_averages[index], order);
    HWY_DYNAMIC_DISPATCH(run_adam)(formula, parameters[index].numel(), parameter.data(),
                                   average.data(), square_average.data(),
                                   Staged::input(gradients[index], order).data());
    parameter.commit();
    average.commit();
    square_average.commit();
  }
}

}  // namespace stepscope::engine::cpu
#endif
