#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/staging.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stepscope::engine::cpu::HWY_NAMESPACE {
namespace {

void normalize_row(const float* input, const float* weight, const float* bias, float epsilon,
                   std::int64_t length, float* output, float* moments) {
  const float share = 1 / static_cast<float>(length);
  Lanes sums = 0.0f;
  for_each_chunk(length, [&](Chunk chunk) HWY_ATTR { sums = sums + chunk.load(input); });
  const float mean = total(sums) * share;

  Lanes squares = 0.0f;
  for_each_chunk(length, [&](Chunk chunk) HWY_ATTR {
    const Lanes distance = chunk.load(input, mean) - mean;
    squares = squares + distance * distance;
  });
  const float inverse_deviation = 1 / std::sqrt(total(squares) * share + epsilon);

  for_each_chunk(length, [&](Chunk chunk) HWY_ATTR {
    const Lanes normalized = (chunk.load(input) - mean) * inverse_deviation;
    chunk.store(output, normalized * chunk.load(weight) + chunk.load(bias));
  });
  moments[0] = mean;
  moments[1] = inverse_deviation;
}

void differentiate_row(const float* gradient, const float* input, const float* weight,
                       const float* moments, std::int64_t length, float* input_gradient,
                       float* weight_terms) {
  const float mean = moments[0];
  const float inverse_deviation = moments[1];
  const auto normalized = [&](Chunk chunk) HWY_ATTR {
    return (chunk.load(input, mean) - mean) * inverse_deviation;
  };
  Lanes slopes = 0.0f;
  Lanes tilts = 0.0f;
  for_each_chunk(length, [&](Chunk chunk) HWY_ATTR {
    const Lanes term = chunk.load(gradient) * normalized(chunk);
    slopes = slopes + chunk.load(gradient) * chunk.load(weight);
    tilts = tilts + term * chunk.load(weight);
    chunk.store(weight_terms, term);
  });
  const float mean_slope = total(slopes) / static_cast<float>(length);
  const float mean_tilt = total(tilts) / static_cast<float>(length);
  for_each_chunk(length, [&](Chunk chunk) HWY_ATTR {
    const Lanes slope = chunk.load(gradient) * chunk.load(weight);
    chunk.store(input_gradient,
                (slope - mean_slope - normalized(chunk) * mean_tilt) * inverse_deviation);
  });
}

}  // namespace
}  // namespace stepscope::engine::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stepscope::engine::cpu {

HWY_EXPORT(normalize_row);
HWY_EXPORT(differentiate_row);

void CpuBackend::layer_norm(const Array& input, const Array& weight, const Array& bias,
                            double epsilon, const Array& output, const Array& moments) {
  const Staged values = Staged::input(input);
  const Staged scales = Staged::input(weight);
  const Staged shifts = Staged::input(bias);
  const Staged result = Staged::output(output);
  const std::int64_t length = weight.numel();
  parallel_for(moments.shape[0], 2 * length, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      HWY_DYNAMIC_DISPATCH(normalize_row)(
          values.data() + row * length, scales.data(), shifts.data(), static_cast<float>(epsilon),
          length, result.data() + row * length, moments.data<float>() + 2 * row);
    }
  });
  result.commit();
}

void CpuBackend::layer_norm_grad(const Array& gradient, const Array& input, const Array& weight,
                                 const Array& moments, const Array& input_gradient,
                                 const Array& weight_terms) {
  const Staged slopes = Staged::input(gradient);
  const Staged values = Staged::input(input);
  const Staged scales = Staged::input(weight);
  const Staged result = Staged::output(input_gradient);
  const Staged terms = Staged::output(weight_terms);
  const std::int64_t length = weight.numel();
  parallel_for(moments.shape[0], 2 * length, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const std::int64_t start = row * length;
      HWY_DYNAMIC_DISPATCH(differentiate_row)(slopes.data() + start, values.data() + start,
                                              scales.data(), moments.data<float>() + 2 * row,
                                              length, result.data() + start, terms.data() + start);
    }
  });
  result.commit();
  terms.commit();
}

}  // namespace stepscope::engine::cpu
#endif
