// Pooling on channels-last images, a vector of channels at a time.
#include <algorithm>

#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/staging.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/pooling.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stepscope::engine::cpu::HWY_NAMESPACE {
namespace {

// The pixels of the large image under one pixel of the small one.
struct Patch {
  std::int64_t corner;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;

  template <class Visit>
  HWY_INLINE void for_each_pixel(Visit visit) const {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        visit(corner + row * row_stride + column * column_stride);
      }
    }
  }
};

// Calls visit(offset in the small image, patch, chunk of channels). If `cleared` is not null, it
// has the large shape, and each row of it is zeroed just before a patch first reaches it.
template <class Visit>
void for_each_patch(const Window& window, const Shape& large, const Shape& small, float* cleared,
                    Visit visit) {
  const std::int64_t channels = large[1];
  const std::int64_t row_stride = large[3] * channels;
  const auto pool_image = [&](std::int64_t image) HWY_ATTR {
    const std::int64_t origin = image * large[2] * row_stride;
    std::int64_t pooled = image * small[2] * small[3] * channels;
    std::int64_t cleared_rows = 0;
    for (std::int64_t row = 0; row < small[2]; ++row) {
      const std::int64_t top = row * window.stride.height - window.padding.height;
      const std::int64_t first_row = std::max<std::int64_t>(top, 0);
      const std::int64_t end_row = std::min(top + window.kernel.height, large[2]);
      if (cleared) {
        const std::int64_t from =
            std::exchange(cleared_rows, row + 1 < small[2] ? end_row : large[2]);
        std::fill_n(cleared + origin + from * row_stride, (cleared_rows - from) * row_stride, 0.0f);
      }
      for (std::int64_t column = 0; column < small[3]; ++column, pooled += channels) {
        const std::int64_t left = column * window.stride.width - window.padding.width;
        const std::int64_t first_column = std::max<std::int64_t>(left, 0);
        const Patch patch{
            origin + first_row * row_stride + first_column * channels, end_row - first_row,
            std::min(left + window.kernel.width, large[3]) - first_column, row_stride, channels};
        for_each_chunk(channels, [&](Chunk chunk) HWY_ATTR { visit(pooled, patch, chunk); });
      }
    }
  };
  parallel_for(large[0], large[2] * row_stride, [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
    for (std::int64_t image = begin; image < end; ++image) pool_image(image);
  });
}

float share_of_pixel(const Window& window) {
  return 1 / static_cast<float>(window.kernel.height * window.kernel.width);
}

void find_maxima(const Window& window, const Array& input, const Array& output) {
  for_each_patch(window, input.shape, output.shape, nullptr,
                 [in = input.data<float>(), out = output.data<float>()](
                     std::int64_t pooled, const Patch& patch, Chunk chunk) HWY_ATTR {
                   Lanes best = -infinity;
                   patch.for_each_pixel([&](std::int64_t pixel) HWY_ATTR {
                     best = maximum(best, chunk.load(in + pixel));
                   });
                   chunk.store(out + pooled, best);
                 });
}

// The first pixel that holds the maximum takes the whole gradient.
void route_to_maxima(const Window& window, const float* gradient, const Array& input,
                     const Array& output, float* result) {
  for_each_patch(window, input.shape, output.shape, result,
                 [=, in = input.data<float>(), out = output.data<float>()](
                     std::int64_t pooled, const Patch& patch, Chunk chunk) HWY_ATTR {
                   const Lanes best = chunk.load(out + pooled);
                   Lanes unclaimed = chunk.load(gradient + pooled);
                   patch.for_each_pixel([&](std::int64_t pixel) HWY_ATTR {
                     const Lanes value = chunk.load(in + pixel);
                     const Mask wins = value == best || isnan(value);
                     chunk.store(result + pixel,
                                 chunk.load(result + pixel) + choose(wins, unclaimed, 0));
                     unclaimed = choose(wins, 0, unclaimed);
                   });
                 });
}

void find_means(const Window& window, const Array& input, const Array& output) {
  for_each_patch(window, input.shape, output.shape, nullptr,
                 [share = share_of_pixel(window), in = input.data<float>(),
                  out = output.data<float>()](std::int64_t pooled, const Patch& patch, Chunk chunk)
                     HWY_ATTR {
                       Lanes sum = 0.0f;
                       patch.for_each_pixel([&](std::int64_t pixel)
                                                HWY_ATTR { sum = sum + chunk.load(in + pixel); });
                       chunk.store(out + pooled, sum * share);
                     });
}

void spread_evenly(const Window& window, const Array& gradient, const Array& result) {
  for_each_patch(window, result.shape, gradient.shape, result.data<float>(),
                 [share = share_of_pixel(window), in = gradient.data<float>(),
                  out = result.data<float>()](std::int64_t pooled, const Patch& patch, Chunk chunk)
                     HWY_ATTR {
                       const Lanes part = chunk.load(in + pooled) * share;
                       patch.for_each_pixel([&](std::int64_t pixel) HWY_ATTR {
                         chunk.store(out + pixel, chunk.load(out + pixel) + part);
                       });
                     });
}

}  // namespace
}  // namespace stepscope::engine::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stepscope::engine::cpu {
namespace {

HWY_EXPORT(find_maxima);
HWY_EXPORT(route_to_maxima);
HWY_EXPORT(find_means);
HWY_EXPORT(spread_evenly);

Staged read(const Array& images) { return Staged::input(images, channels_last_order()); }

template <class Kernel>
void run(Kernel kernel, const Window& window, const Array& from, const Array& to) {
  const Staged result = Staged::output(to, channels_last_order());
  kernel(window, read(from).array(), result.array());
  result.commit();
}

}  // namespace

void CpuBackend::max_pool(const Window& window, const Array& input, const Array& output) {
  run(HWY_DYNAMIC_POINTER(find_maxima), window, input, output);
}

void CpuBackend::max_pool_grad(const Window& window, const Array& gradient, const Array& input,
                               const Array& output, const Array& input_gradient) {
  const Staged result = Staged::output(input_gradient, channels_last_order());
  HWY_DYNAMIC_DISPATCH(route_to_maxima)(window, read(gradient).data(), read(input).array(),
                                        read(output).array(), result.data());
  result.commit();
}

void CpuBackend::avg_pool(const Window& window, const Array& input, const Array& output) {
  run(HWY_DYNAMIC_POINTER(find_means), window, input, output);
}

void CpuBackend::avg_pool_grad(const Window& window, const Array& gradient,
                               const Array& input_gradient) {
  run(HWY_DYNAMIC_POINTER(spread_evenly), window, gradient, input_gradient);
}

}  // namespace stepscope::engine::cpu
#endif
