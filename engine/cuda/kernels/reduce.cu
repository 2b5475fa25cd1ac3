// Reductions read any strides in place. Where there are few results, blocks fold pieces and a
// second launch folds those, so the order of a sum depends on the layout and the GPU alone.
#include <algorithm>
#include <array>
#include <bit>

#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/kernels/launch.cuh"
#include "engine/cuda/kernels/teams.cuh"

namespace stepscope::engine::cuda {

struct Reduction {
  Walk kept;
  Operand operands[2];  // The output and the input, along the kept dimensions.
  Walk folded;
  Operand terms;  // The input along the folded ones.
  Int64 piece_stride;
  double scale;

  template <class T>
  __device__ T scaled(T value) const {
    return scale == 1 ? value : static_cast<T>(value * scale);
  }
};

// The innermost dimension is folded: a team for each result.
template <class Fold, class T>
__global__ void __launch_bounds__(max_block_threads)
    row_reduce_kernel(const __grid_constant__ Reduction work) {
  const bool has_row = team_number() < work.kept.pack_count;
  const Place row = locate(work.kept, team_number(), work.operands[0], work.operands[1]);
  Pack<T> totals = filled(Fold::template neutral<T>);
  const Int64 end = has_row ? work.folded.pack_count : 0;
#pragma unroll 1
  for (Int64 pack = blockIdx.y * blockDim.x + threadIdx.x; pack < end;
       pack += gridDim.y * blockDim.x) {
    const Place place = locate(work.folded, pack, work.terms);
    const Pack terms = load<T>(work.terms, row.offsets[1] + place.offsets[0], place.count);
    for_lanes(place.count, [&](int lane) { totals[lane] = Fold::of(totals[lane], terms[lane]); });
  }
  const T total =
      fold_team<Fold>(Fold::of(Fold::of(totals[0], totals[1]), Fold::of(totals[2], totals[3])));
  if (!has_row || threadIdx.x != 0) return;
  store_one(work.operands[0], row.offsets[0] + blockIdx.y * work.piece_stride, work.scaled(total));
}

// The innermost dimension is kept: x ranges over packs of results, and y over their terms.
template <class Fold, class T>
__global__ void column_reduce_kernel(const __grid_constant__ Reduction work) {
  __shared__ Pack<T> of_threads[block_threads];
  const bool has_columns = thread_number() < work.kept.pack_count;
  const auto& [output, input] = work.operands;
  const Place columns = locate(work.kept, has_columns ? thread_number() : 0, output, input);
  Pack<T> totals = filled(Fold::template neutral<T>);
  const auto fold_in = [&](const Pack<T>& terms) {
    for_lanes(pack_width, [&](int lane) { totals[lane] = Fold::of(totals[lane], terms[lane]); });
  };
  const Int64 end = has_columns ? work.folded.pack_count : 0;
#pragma unroll 1
  for (Int64 row = blockIdx.y * blockDim.y + threadIdx.y; row < end;
       row += gridDim.y * blockDim.y) {
    const Int64 offset = locate(work.folded, row, work.terms).offsets[0];
    fold_in(load<T>(input, columns.offsets[1] + offset, columns.count));
  }
  const unsigned slot = threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned half = blockDim.y / 2; half > 0; half /= 2) {
    if (threadIdx.y >= half && threadIdx.y < 2 * half) of_threads[slot] = totals;
    __syncthreads();
    if (threadIdx.y < half) fold_in(of_threads[slot + half * blockDim.x]);
  }
  if (!has_columns || threadIdx.y != 0) return;
  for_lanes(pack_width, [&](int lane) { totals[lane] = work.scaled(totals[lane]); });
  store(output, columns.offsets[0] + blockIdx.y * work.piece_stride, columns.count, totals);
}

namespace {

using ReduceKernel = void (*)(Reduction);

template <class Fold>
ReduceKernel reduce_kernel_for(bool is_real, bool by_rows) {
  if (by_rows) return is_real ? row_reduce_kernel<Fold, float> : row_reduce_kernel<Fold, Int64>;
  return is_real ? column_reduce_kernel<Fold, float> : column_reduce_kernel<Fold, Int64>;
}

ReduceKernel reduce_kernel_for(Function fold, bool is_real, bool by_rows) {
  if (fold == Function::add) return reduce_kernel_for<Sum>(is_real, by_rows);
  return fold == Function::maximum ? reduce_kernel_for<Maximum>(is_real, by_rows)
                                   : reduce_kernel_for<Minimum>(is_real, by_rows);
}

// Whether the dimension along which the input is densest is folded.
bool folds_rows(const Array& input, const Shape& kept, const Shape& order) {
  bool is_folded = true;
  for (const Int64 dim : order) {
    if (input.shape[dim] > 1 && input.strides[dim] != 0) is_folded = kept[dim] == 1;
  }
  return is_folded;
}

Reduction plan_reduction(const Array& input, const Array& output, const Shape& order,
                         bool by_rows) {
  Array terms = input;
  for (int dim = 0; dim < input.rank(); ++dim) {
    if (output.shape[dim] != 1) terms.shape[dim] = 1;
  }
  Reduction work{.scale = 1};
  work.kept = plan_walk(order, std::array{output, input}, work.operands, by_rows ? 1 : pack_width);
  work.folded = plan_walk(order, {&terms, 1}, {&work.terms, 1}, by_rows ? pack_width : 1);
  work.terms.is_packed &= steps_by_packs(work.operands[1]);
  work.operands[1].is_packed &= steps_by_packs(work.terms);
  return work;
}

Geometry columns_for(Int64 packs, Int64 rows) {
  constexpr Int64 share = 4;
  const auto fitting = [](Int64 wanted, Int64 most) {
    return std::bit_ceil(static_cast<unsigned>(std::min(wanted, most)));
  };
  const unsigned down =
      fitting(ceil_div(rows, share), block_threads / fitting(packs, warp_threads));
  const unsigned across = fitting(packs, block_threads / down);
  return {static_cast<unsigned>(ceil_div(packs, across)), {across, down}};
}

// `may_cut` is false for the pieces of an earlier pass.
void launch_reduction(Function fold, const Array& input, double scale, const Array& output,
                      bool may_cut) {
  const Shape order = input.memory_order();
  const bool by_rows = folds_rows(input, output.shape, order);
  const ReduceKernel kernel = reduce_kernel_for(fold, is_floating(input.dtype), by_rows);
  Reduction work = plan_reduction(input, output, order, by_rows);
  Geometry geometry =
      (by_rows ? teams_for : columns_for)(work.kept.pack_count, work.folded.pack_count);
  const Int64 share = work.folded.pack_count / (by_rows ? geometry.threads.x : geometry.threads.y);
  geometry.blocks.y = may_cut ? pieces_for(geometry, share) : 1;
  if (geometry.blocks.y == 1) {
    work.scale = scale;
    launch(kernel, geometry, work);
    return;
  }

  // The pieces lie along one of the folded dimensions.
  const auto piece_dim =
      static_cast<int>(std::ranges::mismatch(input.shape, output.shape).in1 - input.shape.begin());
  Shape shape = output.shape;
  shape[piece_dim] = geometry.blocks.y;
  Array pieces{Layout::ordered(is_floating(input.dtype) ? DType::f32 : DType::i64, shape, order)};
  const auto memory = scratch(pieces.numel() * size_of(pieces.dtype));
  pieces.memory = memory.get();
  work = plan_reduction(input, pieces.seen_as(pieces.narrowed(piece_dim, 0, 1)), order, by_rows);
  work.piece_stride = pieces.strides[piece_dim];
  work.operands[0].is_packed &= work.piece_stride % pack_width == 0;
  // The pieces' layout may merge other dimensions than the output's did.
  geometry.blocks.x =
      ceil_div(work.kept.pack_count, by_rows ? geometry.threads.y : geometry.threads.x);
  launch(kernel, geometry, work);
  launch_reduction(fold, pieces, scale, output, false);
}

}  // namespace

void CudaBackend::reduce(Function fold, const Array& input, double scale, const Array& output) {
  launch_reduction(fold, input, scale, output, true);
}

}  // namespace stepscope::engine::cuda
