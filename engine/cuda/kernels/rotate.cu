// A thread for each pixel, in all of its channels.
#include "engine/backend/rotation.h"
#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/kernels/launch.cuh"
#include "engine/cuda/kernels/packs.cuh"
#include "engine/cuda/staging.h"

namespace stepscope::engine::cuda {

struct Turning {
  Run input;
  Run output;
  Run angles;  // Without data, all are `degrees`.
  float degrees;
  Int64 channels;
  Int64 height;
  Divisor width;
  Divisor blocks_in_image;
};

// Calls visit(this thread's element, for_each_source) in each channel. for_each_source calls its
// argument with (source element, weight).
template <class Visit>
__device__ __forceinline__ void for_each_channel(const Turning& turn, Visit visit) {
  __shared__ Rotation rotation;  // Sines in double are slow, so one thread finds the block's.
  const Int64 image = turn.blocks_in_image.divide(blockIdx.x);
  if (threadIdx.x == 0) {
    const float degrees =
        turn.angles.data ? load_one<float>(turn.angles, image * turn.angles.stride) : turn.degrees;
    rotation = Rotation::by(degrees, turn.height, turn.width.value);
  }
  __syncthreads();
  const Int64 plane = turn.height * turn.width.value;
  const Int64 pixel = (blockIdx.x - image * turn.blocks_in_image.value) * blockDim.x + threadIdx.x;
  if (pixel >= plane) return;
  const Int64 row = turn.width.divide(pixel);
  const Rotation own = rotation;
#pragma unroll 1
  for (Int64 channel = 0; channel < turn.channels; ++channel) {
    const Int64 start = (image * turn.channels + channel) * plane;
    visit(start + pixel, [&](auto use) {
      own.for_each_source(row, pixel - row * turn.width.value,
                          [&](Int64 source, float weight) { use(start + source, weight); });
    });
  }
}

__global__ void rotate_gather_kernel(const __grid_constant__ Turning turn) {
  for_each_channel(turn, [&](Int64 element, auto for_each_source) {
    float sum = 0;
    for_each_source(
        [&](Int64 source, float weight) { sum += weight * load_one<float>(turn.input, source); });
    store_one(turn.output, element, sum);
  });
}

// The output is f32, and starts as zeros.
__global__ void rotate_scatter_kernel(const __grid_constant__ Turning turn) {
  for_each_channel(turn, [&](Int64 element, auto for_each_source) {
    const auto value = load_one<float>(turn.input, element);
    for_each_source([&](Int64 source, float weight) {
      atomicAdd(reinterpret_cast<float*>(turn.output.data) + source, weight * value);
    });
  });
}

void CudaBackend::rotate(const Array& input, const Source& degrees, bool transposed,
                         const Array& output) {
  const Shape& shape = input.shape;
  const Staged values{*this, Staged::Use::input, input};
  const Staged result{*this, Staged::Use::output, output, row_major_order(4),
                      transposed ? DType::f32 : output.dtype};
  if (transposed) copy(Scalar{0.0}, result.array());
  Run angles{};
  if (degrees.array) {
    angles = rows_of(*degrees.array, 1);
    angles.stride = degrees.array->broadcast_to({shape[0]}).strides[0];
  }
  Geometry geometry = spread_over(shape[2] * shape[3]);
  const Turning turn{rows_of(values.array(), 1),
                     rows_of(result.array(), 1),
                     angles,
                     static_cast<float>(degrees.constant.real()),
                     shape[1],
                     shape[2],
                     divisor_of(shape[3]),
                     divisor_of(geometry.blocks.x)};
  geometry.blocks.x *= shape[0];
  launch(transposed ? rotate_scatter_kernel : rotate_gather_kernel, geometry, turn);
  result.commit();
}

}  // namespace stepscope::engine::cuda
