// The host's part of a launch: which thread takes which elements.
#pragma once

#include <vector_types.h>

#include <span>

#include "engine/backend/arguments.h"
#include "engine/cuda/kernels/walk.h"

namespace stepscope::engine::cuda {

constexpr int warp_threads = 32;
constexpr int block_threads = 256;
constexpr int max_block_threads = 1024;

struct Geometry {
  dim3 blocks;
  dim3 threads;
};

constexpr Int64 ceil_div(Int64 number, Int64 divisor) { return (number + divisor - 1) / divisor; }

Divisor divisor_of(Int64 value);

// Walks arrays of one shape in an order of dimensions, merging those that are evenly spaced in all
// of them, and describes each array in `operands`.
Walk plan_walk(const Shape& order, Arrays arrays, std::span<Operand> operands,
               int width = pack_width);

// Whether a step along any dimension of its walk is a whole number of packs.
bool steps_by_packs(const Operand& operand);

// A dense array, as rows of this length.
Run rows_of(const Array& array, Int64 row_length);

// A thread for each item.
Geometry spread_over(Int64 items);

// Threads that share an x index range over a row's items, and those of one y index form a team.
// Teams are a power of two in size, and blocks are whole warps.
Geometry teams_for(Int64 rows, Int64 items_in_row);

// Into how many pieces, along blockIdx.y, to cut long work so that it fills the GPU.
unsigned pieces_for(const Geometry& geometry, Int64 items_per_thread);

}  // namespace stepscope::engine::cuda
