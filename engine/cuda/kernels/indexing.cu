#include <array>

#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/kernels/launch.cuh"
#include "engine/cuda/kernels/teams.cuh"
#include "engine/cuda/staging.h"

namespace stepscope::engine::cuda {

// Pairs each value with the element of a table that its index names.
struct Lookup {
  Walk walk;
  Operand operands[3];  // The values, the index, and the table without the indexed dimension.
  Int64 size;
  Int64 stride;
  int dim;
  IndexFault* fault;

  __device__ bool accepts(Int64 index) const {
    if (index >= 0 && index < size) return true;
    volatile IndexFault& report = *fault;
    report.index = index;
    report.size = size;
    report.dim = dim;
    __threadfence_system();
    report.raised = 1;
    return false;
  }
};

template <class T>
__global__ void gather_kernel(const __grid_constant__ Lookup lookup) {
  if (thread_number() >= lookup.walk.pack_count) return;
  const auto& [output, index, table] = lookup.operands;
  const Place place = locate(lookup.walk, thread_number(), output, index, table);
  const Pack picks = read<Int64, pack_width>(index, place.offsets[1], place.count);
  Pack<T> values{};
  if (index.stride == 0) {  // Whole rows, as in an embedding.
    if (lookup.accepts(picks[0])) {
      values = load<T>(table, place.offsets[2] + picks[0] * lookup.stride, place.count);
    }
  } else {
#pragma unroll
    for (int lane = 0; lane < pack_width; ++lane) {
      if (lane >= place.count || !lookup.accepts(picks[lane])) continue;
      const Int64 offset = place.offsets[2] + lane * table.stride + picks[lane] * lookup.stride;
      values[lane] = load_one<T>(table, offset);
    }
  }
  store(output, place.offsets[0], place.count, values);
}

// An element for each thread, so that a warp's additions fall on neighbours.
template <class T, class Atomic>
__global__ void scatter_add_kernel(const __grid_constant__ Lookup lookup) {
  if (thread_number() >= lookup.walk.pack_count) return;
  const auto& [source, index, table] = lookup.operands;
  const Place place = locate(lookup.walk, thread_number(), source, index, table);
  const Int64 pick = reinterpret_cast<const Int64*>(index.data)[place.offsets[1]];
  if (!lookup.accepts(pick)) return;
  atomicAdd(reinterpret_cast<Atomic*>(table.data) + place.offsets[2] + pick * lookup.stride,
            static_cast<Atomic>(load_one<T>(source, place.offsets[0])));
}

namespace {

Lookup plan_lookup(const Array& values, const Array& index, Array table, int dim, int width) {
  Lookup lookup{.size = table.shape[dim],
                .stride = std::exchange(table.strides[dim], 0),
                .dim = dim,
                .fault = index_fault()};
  lookup.walk =
      plan_walk(values.memory_order(), std::array{values, index, table}, lookup.operands, width);
  lookup.operands[2].is_packed &= lookup.stride % width == 0;
  return lookup;
}

}  // namespace

void CudaBackend::gather(const Array& input, int dim, const Array& index, const Array& output) {
  const Lookup lookup = plan_lookup(output, index, input, dim, pack_width);
  launch(is_floating(input.dtype) ? gather_kernel<float> : gather_kernel<Int64>,
         spread_over(lookup.walk.pack_count), lookup);
}

void CudaBackend::scatter_add(const Array& source, int dim, const Array& index,
                              const Array& target) {
  const bool is_real = is_floating(target.dtype);
  const Staged sums{*this, Staged::Use::input, target, target.memory_order(),
                    is_real ? DType::f32 : DType::i64};
  const Lookup lookup = plan_lookup(source, index, sums.array(), dim, 1);
  launch(is_real ? scatter_add_kernel<float, float> : scatter_add_kernel<Int64, unsigned long long>,
         spread_over(lookup.walk.pack_count), lookup);
  sums.commit();
}

}  // namespace stepscope::engine::cuda
