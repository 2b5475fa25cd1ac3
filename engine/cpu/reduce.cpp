// Reductions, made of the element-wise kernels. The order in which values are combined depends on
// the layout alone, so results are the same on any number of threads.
#include <cmath>

#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/staging.h"
#include "engine/cpu/tiles.h"

namespace stepscope::engine::cpu {
namespace {

// Dense memory as [outer, rows, inner], of which the rows are to be folded.
struct Block3d {
  std::int64_t outer = 1;
  std::int64_t rows = 1;
  std::int64_t inner = 1;
};

// Nothing if the folded dimensions are not neighbours in this order.
std::optional<Block3d> as_block(const Shape& input, const Shape& output, const Shape& order) {
  Block3d block;
  for (const std::int64_t dim : order) {
    if (input[dim] == output[dim]) {
      (block.rows == 1 ? block.outer : block.inner) *= input[dim];
    } else if (block.inner == 1) {
      block.rows *= input[dim];
    } else {
      return std::nullopt;
    }
  }
  return block;
}

// Folds rows of `width` values, at most a tile, that are `stride` apart. Long columns are halved,
// which keeps the rounding error of a sum small.
template <class T>
void fold_rows(TileKernel<T> fold, const T* values, std::int64_t rows, std::int64_t width,
               std::int64_t stride, T* result) {
  constexpr std::int64_t longest_chain = 64;
  alignas(64) T held[tile_size];
  // Narrow rows that follow each other are taken several at once.
  const std::int64_t group = stride == width ? tile_size / width : 1;
  if (rows > longest_chain * group) {
    const std::int64_t half = rows / 2;
    fold_rows(fold, values, half, width, stride, result);
    fold_rows(fold, values + half * stride, rows - half, width, stride, held);
    fold(result, held, held, result, width);
    return;
  }
  std::int64_t held_rows = std::min(rows, group);
  std::copy_n(values, held_rows * width, held);
  for (std::int64_t row = held_rows; row < rows; row += group) {
    fold(held, values + row * stride, held, held, std::min(group, rows - row) * width);
  }
  while (held_rows > 1) {
    const std::int64_t half = held_rows / 2;
    held_rows -= half;
    fold(held, held + held_rows * width, held, held, half * width);
  }
  std::copy_n(held, width, result);
}

// Folds each run of `piece_rows` rows, which gives [outer, pieces, inner].
template <class T>
void fold_pieces(TileKernel<T> fold, const T* values, Block3d block, std::int64_t piece_rows,
                 T* result) {
  const std::int64_t pieces = ceil_div(block.rows, piece_rows);
  const std::int64_t tiles = ceil_div(block.inner, tile_size);
  const std::int64_t cost = piece_rows * std::min(block.inner, tile_size);
  parallel_for(block.outer * pieces * tiles, cost, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t column = task % tiles * tile_size;
      const std::int64_t row = task / tiles % pieces * piece_rows;
      const std::int64_t outer = task / tiles / pieces;
      fold_rows(fold, values + (outer * block.rows + row) * block.inner + column,
                std::min(piece_rows, block.rows - row), std::min(tile_size, block.inner - column),
                block.inner, result + task / tiles * block.inner + column);
    }
  });
}

template <class T>
void fold_block(TileKernel<T> fold, const T* values, Block3d block, T* result) {
  // Two stages give every thread work even where there are few results.
  const std::int64_t piece_rows = std::max<std::int64_t>(256, 65536 / block.inner);
  if (block.rows <= piece_rows) {
    fold_pieces(fold, values, block, block.rows, result);
    return;
  }
  const Block3d partial{block.outer, ceil_div(block.rows, piece_rows), block.inner};
  const Scratch scratch{partial.outer * partial.rows * partial.inner * size_of(dtype_of<T>())};
  T* const partial_values = reinterpret_cast<T*>(scratch.data());
  fold_pieces(fold, values, block, piece_rows, partial_values);
  fold_block(fold, partial_values, partial, result);
}

template <class T>
void reduce_as(Function fold, const Array& input, double scale, const Array& output) {
  Shape order = input.memory_order();
  if (!as_block(input.shape, output.shape, order)) {
    std::ranges::stable_partition(order,
                                  [&](auto dim) { return input.shape[dim] == output.shape[dim]; });
  }
  const Staged values = Staged::input(input, order, dtype_of<T>());
  const Staged result = Staged::output(output, order, dtype_of<T>());
  fold_block(tile_kernel<T>(fold), values.data<T>(), *as_block(input.shape, output.shape, order),
             result.data<T>());
  if (scale != 1) {
    for (T& value : std::span(result.data<T>(), output.numel())) value *= scale;
  }
  result.commit();
}

template <class T>
void find_extreme_as(Function fold, const Array& input, int dim, const Array& output) {
  const Shape order = row_major_order(input.rank(), dim);
  const Staged values = Staged::input(input, order, dtype_of<T>());
  const Staged result = Staged::output(output, order, DType::i64);
  const std::int64_t length = input.shape[dim];
  parallel_for(output.numel(), length, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const T* const line = values.data<T>() + row * length;
      std::int64_t best = 0;
      for (std::int64_t index = 1; index < length && !std::isnan(line[best]); ++index) {
        const bool loses =
            fold == Function::maximum ? line[index] <= line[best] : line[index] >= line[best];
        if (!loses) best = index;
      }
      result.data<std::int64_t>()[row] = best;
    }
  });
  result.commit();
}

}  // namespace

void CpuBackend::reduce(Function fold, const Array& input, double scale, const Array& output) {
  (is_floating(input.dtype) ? reduce_as<float> : reduce_as<std::int64_t>)(fold, input, scale,
                                                                          output);
}

void CpuBackend::find_extreme(Function fold, const Array& input, int dim, const Array& output) {
  (is_floating(input.dtype) ? find_extreme_as<float> : find_extreme_as<std::int64_t>)(fold, input,
                                                                                      dim, output);
}

}  // namespace stepscope::engine::cpu
