#include <array>

#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/kernels/launch.cuh"
#include "engine/cuda/kernels/teams.cuh"

namespace stepscope::engine::cuda {

// A long line is searched in pieces. The second launch then looks only at each piece's winner.
struct Search {
  Walk lines;
  Operand operands[2];  // The output and the input.
  Int64 candidates;
  Int64 stride;
  const Int64* positions;  // [lines, candidates], or null for all of the line.
  Int64* winners;          // [lines, pieces], or null to write the output.
};

template <class T>
__device__ bool is_same_extreme(T a, T b) {
  return a == b || (a != a && b != b);
}

template <class Fold, class T>
__global__ void __launch_bounds__(max_block_threads)
    position_reduce_kernel(const __grid_constant__ Search search) {
  constexpr Int64 nowhere = Minimum::neutral<Int64>;
  const Int64 line = team_number();
  const bool has_line = line < search.lines.pack_count;
  const auto& [output, input] = search.operands;
  const Place place = locate(search.lines, line, output, input);
  T best = Fold::template neutral<T>;
  Int64 first = nowhere;
  const Int64 end = has_line ? search.candidates : 0;
  for (Int64 next = blockIdx.y * blockDim.x + threadIdx.x; next < end;
       next += gridDim.y * blockDim.x) {
    const Int64 position = search.positions ? search.positions[line * end + next] : next;
    const T value = load_one<T>(input, place.offsets[1] + position * search.stride);
    if (is_same_extreme(value, best)) {
      first = Minimum::of(first, position);
    } else if (!is_same_extreme(Fold::of(best, value), best)) {
      best = value;
      first = position;
    }
  }
  first = fold_team<Minimum>(is_same_extreme(best, fold_team<Fold>(best)) ? first : nowhere);
  if (!has_line || threadIdx.x != 0) return;
  if (search.winners) {
    search.winners[line * gridDim.y + blockIdx.y] = first;
  } else {
    store_one(output, place.offsets[0], first);
  }
}

namespace {

template <class Fold>
auto position_kernel_for(DType dtype) {
  return is_floating(dtype) ? position_reduce_kernel<Fold, float>
                            : position_reduce_kernel<Fold, Int64>;
}

}  // namespace

void CudaBackend::find_extreme(Function fold, const Array& input, int dim, const Array& output) {
  const auto kernel = fold == Function::maximum ? position_kernel_for<Maximum>(input.dtype)
                                                : position_kernel_for<Minimum>(input.dtype);
  Search search{.candidates = input.shape[dim], .stride = input.strides[dim]};
  search.lines = plan_walk(input.memory_order(), std::array{output, input}, search.operands, 1);
  const Int64 lines = search.lines.pack_count;
  // Where neighbouring lines are side by side, a thread for each makes the reads coalesce.
  const bool are_side_by_side =
      search.operands[1].stride < search.stride && search.lines.row_length >= warp_threads;
  Geometry geometry = teams_for(lines, are_side_by_side ? 1 : search.candidates);
  const unsigned pieces = pieces_for(geometry, search.candidates / geometry.threads.x);
  if (pieces == 1) {
    launch(kernel, geometry, search);
    return;
  }

  const auto memory = scratch(lines * pieces * size_of(DType::i64));
  geometry.blocks.y = pieces;
  search.winners = reinterpret_cast<Int64*>(memory.get());
  launch(kernel, geometry, search);
  search.positions = std::exchange(search.winners, nullptr);
  search.candidates = pieces;
  launch(kernel, teams_for(lines, pieces), search);
}

}  // namespace stepscope::engine::cuda
