#include <algorithm>

#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/staging.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/softmax.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stepscope::engine::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Lanes scaled(Chunk chunk, const float* input, float scale) {
  return choose(chunk.lanes(), chunk.load(input) * scale, -infinity);
}

HWY_FLATTEN void softmax_row(const Softmax& form, const float* input, float* output,
                             std::int64_t length) {
  const float scale = form.scale;
  Lanes peaks = -infinity;
  for_each_chunk(
      length, [&](Chunk chunk) HWY_ATTR { peaks = maximum(peaks, scaled(chunk, input, scale)); });
  const float peak = largest(peaks);

  Lanes sums = 0.0f;
  for_each_chunk(length, [&](Chunk chunk) HWY_ATTR {
    const Lanes shifted = scaled(chunk, input, scale) - peak;
    const Lanes weight = exp(shifted);
    sums = sums + weight;
    chunk.store(output, form.logarithmic ? shifted : weight);
  });

  const float factor = form.logarithmic ? 1 : 1 / total(sums);
  const float offset = form.logarithmic ? std::log(total(sums)) : 0;
  for_each_chunk(length, [&](Chunk chunk) HWY_ATTR {
    chunk.store(output, chunk.load(output) * factor - offset);
  });
}

HWY_FLATTEN void softmax_grad_row(const Softmax& form, const float* gradient, const float* output,
                                  float* result, std::int64_t length) {
  Lanes sums = 0.0f;
  for_each_chunk(length, [&](Chunk chunk) HWY_ATTR {
    sums = sums + chunk.load(gradient) * (form.logarithmic ? 1.0f : chunk.load(output));
  });
  const float sum = total(sums);
  for_each_chunk(length, [&](Chunk chunk) HWY_ATTR {
    const Lanes slope = chunk.load(gradient);
    const Lanes value = chunk.load(output);
    chunk.store(result,
                form.scale * (form.logarithmic ? slope - exp(value) * sum : value * (slope - sum)));
  });
}

}  // namespace
}  // namespace stepscope::engine::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stepscope::engine::cpu {
namespace {

HWY_EXPORT(softmax_row);
HWY_EXPORT(softmax_grad_row);

// Calls compute(offset, length) for the part of each row that is not masked, and zeroes the rest.
template <class Compute>
void for_each_row(const Softmax& form, const Staged& result, Compute compute) {
  const Shape& shape = result.array().shape;
  const std::int64_t length = shape[form.dim];
  parallel_for(shape.numel() / length, 4 * length, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const std::int64_t visible =
          form.causal ? std::min(row % shape[form.dim - 1] + 1, length) : length;
      compute(row * length, visible);
      std::fill_n(result.data() + row * length + visible, length - visible, 0.0f);
    }
  });
  result.commit();
}

}  // namespace

void CpuBackend::softmax(const Softmax& form, const Array& input, const Array& output) {
  const Shape order = row_major_order(input.rank(), form.dim);
  const Staged values = Staged::input(input, order);
  const Staged result = Staged::output(output, order);
  for_each_row(form, result, [&](std::int64_t offset, std::int64_t length) {
    HWY_DYNAMIC_DISPATCH(softmax_row)(form, values.data() + offset, result.data() + offset, length);
  });
}

void CpuBackend::softmax_grad(const Softmax& form, const Array& gradient, const Array& output,
                              const Array& input_gradient) {
  const Shape order = row_major_order(output.rank(), form.dim);
  const Staged slopes = Staged::input(gradient, order);
  const Staged values = Staged::input(output, order);
  const Staged result = Staged::output(input_gradient, order);
  for_each_row(form, result, [&](std::int64_t offset, std::int64_t length) {
    HWY_DYNAMIC_DISPATCH(softmax_grad_row)(form, slopes.data() + offset, values.data() + offset,
                                           result.data() + offset, length);
  });
}

}  // namespace stepscope::engine::cpu
#endif
