// How threads find their elements in arrays of any strides. Generated kernels are made of this text
// too, so it uses no library.
#pragma once

#include <stepscope/dtype.hpp>

namespace stepscope::engine::cuda {

using Int64 = long;
static_assert(sizeof(Int64) == 8);

constexpr int max_walk_rank = 8;
// The elements that a thread takes at once: 128 bits of f32, or of 16-bit floats.
constexpr int pack_width = 4;
constexpr int narrow_pack_width = 8;

// A GPU has no instruction for division, so numbers of 31 bits are multiplied instead.
struct Divisor {
  constexpr Int64 divide(Int64 number) const {
    if (number >> 31 != 0) return number / value;
    const auto low = static_cast<unsigned>(number);
    return (static_cast<unsigned>(static_cast<unsigned long>(low) * multiplier >> 32) + low) >>
           shift;
  }

  Int64 value;
  unsigned multiplier;
  unsigned shift;
};

// Evenly spaced elements.
struct Run {
  char* data;
  Int64 stride;
  DType dtype;
  bool is_packed;  // The stride is 1, and every whole pack is aligned for one wide access.
};

// An array in the dimensions of a Walk.
struct Operand : Run {
  Int64 outer_strides[max_walk_rank - 1];
};

// Numbers the packs of an index space. Its rows are cut into packs, of which the last may be short.
struct Walk {
  Divisor sizes[max_walk_rank];  // Innermost first. The first counts the packs in a row.
  Int64 row_length;
  Int64 pack_count;
  int rank;
  int width;
};

template <int Operands>
struct Place {
  Int64 offsets[Operands];
  int count;  // The elements in this pack.
};

template <class... Operands>
constexpr Place<sizeof...(Operands)> locate(const Walk& walk, Int64 pack,
                                            const Operands&... operands) {
  Int64 rest = walk.rank > 1 ? walk.sizes[0].divide(pack) : 0;
  const Int64 column = (pack - rest * walk.sizes[0].value) * walk.width;
  const Int64 left = walk.row_length - column;
  Place<sizeof...(Operands)> place{{column * operands.stride...},
                                   left < walk.width ? static_cast<int>(left) : walk.width};
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (int dim = 1; dim < walk.rank; ++dim) {
    const Int64 outer = dim + 1 < walk.rank ? walk.sizes[dim].divide(rest) : 0;
    const Int64 index = rest - outer * walk.sizes[dim].value;
    int slot = 0;
    ((place.offsets[slot++] += index * operands.outer_strides[dim - 1]), ...);
    rest = outer;
  }
  return place;
}

}  // namespace stepscope::engine::cuda
