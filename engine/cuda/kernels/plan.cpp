#include "engine/cuda/kernels/plan.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "engine/cuda/context.h"
#include "engine/cuda/staging.h"

namespace stepscope::engine::cuda {
namespace {

static_assert(max_walk_rank == Shape::max_rank);

Int64& stride_along(Operand& operand, int dim) {
  return dim == 0 ? operand.stride : operand.outer_strides[dim - 1];
}

bool starts_on_a_pack(const Array& array, int width) {
  const Int64 alignment = std::min<Int64>(width * size_of(array.dtype), 16);
  return reinterpret_cast<std::uintptr_t>(first_byte(array)) % alignment == 0;
}

bool rows_start_on_packs(const Operand& operand, int width) {
  return std::ranges::all_of(operand.outer_strides,
                             [=](Int64 stride) { return stride % width == 0; });
}

unsigned power_of_two_for(Int64 wanted, Int64 least, Int64 most) {
  return std::bit_ceil(static_cast<unsigned>(std::clamp(wanted, least, most)));
}

}  // namespace

// Granlund and Montgomery, "Division by invariant integers using multiplication".
Divisor divisor_of(Int64 value) {
  if (value >> 31 != 0) return {value, 0, 31};
  const auto narrow = static_cast<std::uint64_t>(std::max<Int64>(value, 1));
  const auto shift = static_cast<unsigned>(std::bit_width(narrow - 1));
  const std::uint64_t excess = (std::uint64_t{1} << shift) - narrow;
  return {value, static_cast<unsigned>((excess << 32) / narrow + 1), shift};
}

Walk plan_walk(const Shape& order, Arrays arrays, std::span<Operand> operands, int width) {
  std::ranges::fill(operands, Operand{});
  Shape sizes;
  const auto continues_last = [&](Int64 dim) {
    for (std::size_t index = 0; index < arrays.size(); ++index) {
      const Int64 stride = stride_along(operands[index], sizes.rank() - 1);
      if (arrays[index].strides[dim] != stride * sizes.back()) return false;
    }
    return true;
  };
  for (int place = order.rank() - 1; place >= 0; --place) {
    const Int64 dim = order[place];
    const Int64 size = arrays.front().shape[dim];
    if (size == 1) continue;
    if (!sizes.empty() && continues_last(dim)) {
      sizes.back() *= size;
      continue;
    }
    for (std::size_t index = 0; index < arrays.size(); ++index) {
      stride_along(operands[index], sizes.rank()) = arrays[index].strides[dim];
    }
    sizes.push_back(size);
  }
  if (sizes.empty()) sizes.push_back(1);

  for (std::size_t index = 0; index < arrays.size(); ++index) {
    Operand& operand = operands[index];
    operand.data = reinterpret_cast<char*>(first_byte(arrays[index]));
    operand.dtype = arrays[index].dtype;
    operand.is_packed = operand.stride == 1 && starts_on_a_pack(arrays[index], width) &&
                        rows_start_on_packs(operand, width);
  }
  Walk walk{.row_length = sizes[0], .pack_count = 1, .rank = sizes.rank(), .width = width};
  sizes[0] = ceil_div(sizes[0], width);
  for (int dim = 0; dim < sizes.rank(); ++dim) {
    walk.sizes[dim] = divisor_of(sizes[dim]);
    walk.pack_count *= sizes[dim];
  }
  return walk;
}

bool steps_by_packs(const Operand& operand) {
  return operand.stride % pack_width == 0 && rows_start_on_packs(operand, pack_width);
}

Run rows_of(const Array& array, Int64 row_length) {
  const bool are_rows_aligned = row_length % pack_width == 0 || row_length == array.numel();
  return {reinterpret_cast<char*>(first_byte(array)), 1, array.dtype,
          are_rows_aligned && starts_on_a_pack(array, pack_width)};
}

Geometry spread_over(Int64 items) {
  const unsigned threads = power_of_two_for(items, warp_threads, block_threads);
  return {static_cast<unsigned>(ceil_div(items, threads)), threads};
}

Geometry teams_for(Int64 rows, Int64 items_in_row) {
  // A warp needs no barrier, so a team grows beyond one only to keep each thread's share small.
  constexpr Int64 share = 4;
  const Int64 wanted =
      std::max(std::min<Int64>(items_in_row, warp_threads), ceil_div(items_in_row, share));
  const unsigned team = power_of_two_for(wanted, 1, max_block_threads);
  const unsigned teams =
      power_of_two_for(rows, ceil_div(warp_threads, team), ceil_div(block_threads, team));
  return {static_cast<unsigned>(ceil_div(rows, teams)), {team, teams}};
}

unsigned pieces_for(const Geometry& geometry, Int64 items_per_thread) {
  constexpr Int64 threads_per_multiprocessor = 4096;  // Twice what one holds.
  constexpr Int64 least_share = 8;                    // Less is not worth a second launch.
  constexpr Int64 most_pieces = 65535;
  const Int64 threads = Int64{geometry.blocks.x} * geometry.threads.x * geometry.threads.y;
  const Int64 to_fill = current_gpu().multiprocessors * threads_per_multiprocessor / threads;
  return std::clamp<Int64>(std::min(to_fill, items_per_thread / least_share), 1, most_pieces);
}

}  // namespace stepscope::engine::cuda
