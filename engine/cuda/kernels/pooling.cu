// Pooling on channels-last images, with a thread for each pack of channels that is written. So the
// gradients need no atomics.
#include <algorithm>

#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/kernels/launch.cuh"
#include "engine/cuda/kernels/teams.cuh"
#include "engine/cuda/staging.h"

namespace stepscope::engine::cuda {

struct Interval {
  Int64 begin;
  Int64 end;
};

// The window's way along the height or the width, from a large image to a small one.
struct Slide {
  __device__ Interval pixels_under(Int64 pooled) const {
    const Int64 begin = pooled * stride.value - padding;
    return {Maximum::of(begin, Int64{0}), Minimum::of(begin + kernel, large.value)};
  }

  __device__ Interval windows_over(Int64 pixel) const {
    const Int64 padded = pixel + padding;
    return {padded < kernel ? 0 : stride.divide(padded - kernel) + 1,
            Minimum::of(stride.divide(padded) + 1, small.value)};
  }

  Divisor large;
  Divisor small;
  Divisor stride;
  Int64 kernel;
  Int64 padding;
};

struct Pooling {
  Slide down;
  Slide across;
  Divisor packs_in_pixel;
  Int64 channels;
  Int64 pack_count;
  float share_of_pixel;
};

template <class Visit>
__device__ __forceinline__ void for_each_pixel(Interval rows, Interval columns, Visit visit) {
#pragma unroll 1
  for (Int64 row = rows.begin; row < rows.end; ++row) {
#pragma unroll 1
    for (Int64 column = columns.begin; column < columns.end; ++column) visit(row, column);
  }
}

// The pack that this thread writes in an image of this size, and the same channels elsewhere.
struct PooledPack {
  __device__ PooledPack(const Pooling& whole, const Divisor& height, const Divisor& width)
      : pooling{whole} {
    const Int64 pixel = pooling.packs_in_pixel.divide(thread_number());
    const Int64 line = width.divide(pixel);
    image = height.divide(line);
    row = line - image * height.value;
    column = pixel - line * width.value;
    channel = (thread_number() - pixel * pooling.packs_in_pixel.value) * pack_width;
    count = static_cast<int>(Minimum::of(pooling.channels - channel, Int64{pack_width}));
    offset = pixel * pooling.channels + channel;
  }

  __device__ __forceinline__ Pack<float> in_large(const Run& images, Int64 y, Int64 x) const {
    return at(images, (image * pooling.down.large.value + y) * pooling.across.large.value + x);
  }
  __device__ __forceinline__ Pack<float> in_small(const Run& images, Int64 y, Int64 x) const {
    return at(images, (image * pooling.down.small.value + y) * pooling.across.small.value + x);
  }
  __device__ __forceinline__ Pack<float> at(const Run& images, Int64 pixel) const {
    return load_reals(images, pixel * pooling.channels + channel, count);
  }

  const Pooling& pooling;
  Int64 image;
  Int64 row;
  Int64 column;
  Int64 channel;
  Int64 offset;
  int count;
};

template <class Fold>
__global__ void pool_reduce_kernel(const __grid_constant__ Pooling pooling, Run input, Run output) {
  if (thread_number() >= pooling.pack_count) return;
  const PooledPack mine{pooling, pooling.down.small, pooling.across.small};
  Pack<float> result = filled(Fold::template neutral<float>);
  for_each_pixel(pooling.down.pixels_under(mine.row), pooling.across.pixels_under(mine.column),
                 [&](Int64 row, Int64 column) {
                   const Pack values = mine.in_large(input, row, column);
                   for_lanes(pack_width, [&](int lane) {
                     result[lane] = Fold::of(result[lane], values[lane]);
                   });
                 });
  if constexpr (std::is_same_v<Fold, Sum>) {
    for_lanes(pack_width, [&](int lane) { result[lane] *= pooling.share_of_pixel; });
  }
  store_reals(output, mine.offset, mine.count, result);
}

__global__ void avg_pool_grad_reduce_kernel(const __grid_constant__ Pooling pooling, Run gradient,
                                            Run input_gradient) {
  if (thread_number() >= pooling.pack_count) return;
  const PooledPack mine{pooling, pooling.down.large, pooling.across.large};
  Pack<float> result{};
  for_each_pixel(pooling.down.windows_over(mine.row), pooling.across.windows_over(mine.column),
                 [&](Int64 row, Int64 column) {
                   const Pack slopes = mine.in_small(gradient, row, column);
                   for_lanes(pack_width, [&](int lane) {
                     result[lane] += slopes[lane] * pooling.share_of_pixel;
                   });
                 });
  store_reals(input_gradient, mine.offset, mine.count, result);
}

// A bit for each lane that holds its window's maximum.
__device__ inline unsigned winners_among(const Pack<float>& values, const Pack<float>& maxima) {
  unsigned lanes = 0;
  for_lanes(pack_width, [&](int lane) {
    if (values[lane] == maxima[lane] || reals::isnan(values[lane])) lanes |= 1u << lane;
  });
  return lanes;
}

// The first pixel that holds the maximum takes the whole gradient.
__global__ void max_pool_grad_reduce_kernel(const __grid_constant__ Pooling pooling, Run gradient,
                                            Run input, Run output, Run input_gradient) {
  if (thread_number() >= pooling.pack_count) return;
  const PooledPack mine{pooling, pooling.down.large, pooling.across.large};
  const Pack values = load_reals(input, mine.offset, mine.count);
  Pack<float> result{};
  const auto claim_window = [&](Int64 row, Int64 column) {
    const Pack maxima = mine.in_small(output, row, column);
    unsigned wins = winners_among(values, maxima);
    if (wins == 0) return;
    const Interval rows{pooling.down.pixels_under(row).begin, mine.row + 1};
    for_each_pixel(rows, pooling.across.pixels_under(column), [&](Int64 y, Int64 x) {
      const bool is_earlier = y < mine.row || x < mine.column;
      if (is_earlier && wins != 0) wins &= ~winners_among(mine.in_large(input, y, x), maxima);
    });
    const Pack slopes = mine.in_small(gradient, row, column);
    for_lanes(pack_width, [&](int lane) { result[lane] += wins >> lane & 1 ? slopes[lane] : 0; });
  };
  for_each_pixel(pooling.down.windows_over(mine.row), pooling.across.windows_over(mine.column),
                 claim_window);
  store_reals(input_gradient, mine.offset, mine.count, result);
}

namespace {

// Runs a kernel that takes the inputs and then the output, all channels-last.
template <class Kernel, class... Inputs>
void launch_pooling(Backend& backend, Kernel kernel, const Window& window, const Shape& large,
                    const Shape& small, const Array& written, const Inputs&... inputs) {
  const Int64 channels = large[1];
  const Int64 packs = ceil_div(channels, pack_width);
  const auto slide = [&](int dim, Int64 Size2d::* side) {
    return Slide{divisor_of(large[dim]), divisor_of(small[dim]), divisor_of(window.stride.*side),
                 window.kernel.*side, window.padding.*side};
  };
  const Pooling pooling{slide(2, &Size2d::height),
                        slide(3, &Size2d::width),
                        divisor_of(packs),
                        channels,
                        written.numel() / channels * packs,
                        1 / static_cast<float>(window.kernel.height * window.kernel.width)};
  const auto staged = [&](Staged::Use use, const Array& images) {
    return Staged{backend, use, images, channels_last_order(), images.dtype};
  };
  const Staged result = staged(Staged::Use::output, written);
  launch(kernel, spread_over(pooling.pack_count), pooling,
         rows_of(staged(Staged::Use::input, inputs).array(), channels)...,
         rows_of(result.array(), channels));
  result.commit();
}

}  // namespace

void CudaBackend::max_pool(const Window& window, const Array& input, const Array& output) {
  launch_pooling(*this, pool_reduce_kernel<Maximum>, window, input.shape, output.shape, output,
                 input);
}

void CudaBackend::max_pool_grad(const Window& window, const Array& gradient, const Array& input,
                                const Array& output, const Array& input_gradient) {
  launch_pooling(*this, max_pool_grad_reduce_kernel, window, input.shape, output.shape,
                 input_gradient, gradient, input, output);
}

void CudaBackend::avg_pool(const Window& window, const Array& input, const Array& output) {
  launch_pooling(*this, pool_reduce_kernel<Sum>, window, input.shape, output.shape, output, input);
}

void CudaBackend::avg_pool_grad(const Window& window, const Array& gradient,
                                const Array& input_gradient) {
  launch_pooling(*this, avg_pool_grad_reduce_kernel, window, input_gradient.shape, gradient.shape,
                 input_gradient, gradient);
}

}  // namespace stepscope::engine::cuda
