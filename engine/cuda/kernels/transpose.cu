// A copy that changes the innermost dimension goes through shared memory, so that both its reads
// and its writes are coalesced.
#include "engine/cuda/kernels/transpose.h"

#include <array>

#include "engine/cuda/kernels/launch.cuh"
#include "engine/cuda/kernels/packs.cuh"

namespace stepscope::engine::cuda {

constexpr int tile_side = warp_threads;
constexpr int tile_rows_at_once = block_threads / tile_side;

// Matrices whose rows are dense in the output, and whose columns are dense in the input.
struct Transposition {
  Walk matrices;
  Operand output;
  Operand input;
  Int64 rows;
  Int64 columns;
  Int64 output_row_stride;
  Divisor tiles_across;
  Divisor tiles_down;
};

template <class T>
__global__ void transposing_elementwise_kernel(const __grid_constant__ Transposition copy) {
  __shared__ T tile[tile_side][tile_side + 1];  // The gap spreads a column over the banks.
  const Int64 band = copy.tiles_across.divide(blockIdx.x);
  const Int64 matrix = copy.tiles_down.divide(band);
  const Int64 left = (blockIdx.x - band * copy.tiles_across.value) * tile_side;
  const Int64 top = (band - matrix * copy.tiles_down.value) * tile_side;
  const Place place = locate(copy.matrices, matrix, copy.output, copy.input);

  T values[tile_side / tile_rows_at_once]{};
#pragma unroll
  for (int turn = 0; turn < tile_side / tile_rows_at_once; ++turn) {
    const Int64 row = top + threadIdx.x;
    const Int64 column = left + threadIdx.y + turn * tile_rows_at_once;
    if (row >= copy.rows || column >= copy.columns) continue;
    values[turn] = load_one<T>(copy.input, place.offsets[1] + column * copy.input.stride + row);
  }
#pragma unroll
  for (int turn = 0; turn < tile_side / tile_rows_at_once; ++turn) {
    tile[threadIdx.x][threadIdx.y + turn * tile_rows_at_once] = values[turn];
  }
  __syncthreads();
  for (int line = threadIdx.y; line < tile_side; line += tile_rows_at_once) {
    const Int64 row = top + line;
    const Int64 column = left + threadIdx.x;
    if (row >= copy.rows || column >= copy.columns) continue;
    store_one(copy.output, place.offsets[0] + row * copy.output_row_stride + column,
              tile[line][threadIdx.x]);
  }
}

bool copy_if_transposing(Domain domain, const Array& input, const Array& output) {
  constexpr Int64 shortest_side = tile_side / 2;  // Or most of a tile's threads would idle.
  const std::array arrays{output, input.seen_as(input.broadcast_to(output.shape))};
  Operand operands[2];
  Walk walk = plan_walk(output.memory_order(), arrays, operands, 1);
  const auto& [to, from] = operands;
  if (to.stride != 1 || from.stride <= 1 || walk.row_length < shortest_side) return false;
  for (int dim = 1; dim < walk.rank; ++dim) {
    const Int64 rows = walk.sizes[dim].value;
    if (from.outer_strides[dim - 1] != 1 || rows < shortest_side) continue;
    const Int64 columns = walk.row_length;
    const Int64 across = ceil_div(columns, tile_side);
    const Int64 down = ceil_div(rows, tile_side);
    walk.pack_count /= rows * columns;
    walk.sizes[0] = walk.sizes[dim] = divisor_of(1);
    launch(domain == Domain::real ? transposing_elementwise_kernel<float>
                                  : transposing_elementwise_kernel<Int64>,
           {static_cast<unsigned>(walk.pack_count * across * down), {tile_side, tile_rows_at_once}},
           Transposition{walk, to, from, rows, columns, to.outer_strides[dim - 1],
                         divisor_of(across), divisor_of(down)});
    return true;
  }
  return false;
}

}  // namespace stepscope::engine::cuda
