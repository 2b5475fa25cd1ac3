#include <array>

#include "engine/backend/sequence_formula.h"
#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/kernels/launch.cuh"
#include "engine/cuda/kernels/packs.cuh"

namespace stepscope::engine::cuda {

struct Generation {
  Walk walk;
  Operand operands[2];  // The output, and a layout whose offsets are the elements' numbers.
  SequenceFormula formula;
};

template <class T>
__global__ void sequence_elementwise_kernel(const __grid_constant__ Generation work) {
  if (thread_number() >= work.walk.pack_count) return;
  const auto& [output, numbers] = work.operands;
  const Place place = locate(work.walk, thread_number(), output, numbers);
  Pack<T> values;
#pragma unroll
  for (int lane = 0; lane < pack_width; ++lane) {
    const Int64 element = place.offsets[1] + lane * numbers.stride;
    if constexpr (std::is_same_v<T, float>) {
      values[lane] = work.formula.real_at(element);
    } else {
      values[lane] = work.formula.integer_at(element);
    }
  }
  store(output, place.offsets[0], place.count, values);
}

void CudaBackend::generate(const Sequence& sequence, const Array& output) {
  Generation work{.formula = {sequence, output.dtype}};
  const std::array arrays{output, Array{Layout::contiguous(output.dtype, output.shape)}};
  work.walk = plan_walk(output.memory_order(), arrays, work.operands);
  launch(work.formula.is_exact() ? sequence_elementwise_kernel<Int64>
                                 : sequence_elementwise_kernel<float>,
         spread_over(work.walk.pack_count), work);
}

}  // namespace stepscope::engine::cuda
