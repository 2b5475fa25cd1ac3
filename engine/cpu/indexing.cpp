#include "engine/core/errors.h"
#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/staging.h"
#include "engine/cpu/tiles.h"

namespace stepscope::engine::cpu {
namespace {

// Pairs each position of an index, in row-major order, with the element of a table that it names.
class Lookup {
 public:
  // Throws if an index is out of range.
  Lookup(const Array& table, int dim, const Array& index)
      : index_{index, row_major_order(index.rank())},
        across_{without_dim(table, dim, index.shape), row_major_order(index.rank())},
        stride_{table.strides[dim]} {
    check_range(table.shape, dim, index);
  }

  // Calls visit(position, offset in the table) for positions from `begin` to `end`.
  template <class Visit>
  void for_each(std::int64_t begin, std::int64_t end, Visit visit) const {
    std::int64_t buffer[tile_size];
    const std::int64_t step = across_.stride();
    for (std::int64_t first = begin; first < end; first += tile_size) {
      const std::int64_t count = std::min(tile_size, end - first);
      const std::int64_t* const picks = index_.load(first, count, buffer);
      across_.for_each_run(first, count, [&](auto offset, auto done, auto length) {
        for (std::int64_t at = 0; at < length; ++at) {
          visit(first + done + at, offset + at * step + picks[done + at] * stride_);
        }
      });
    }
  }

 private:
  static Layout without_dim(Layout table, int dim, const Shape& shape) {
    table.shape = shape;
    table.strides[dim] = 0;
    return table;
  }

  static void check_range(const Shape& table, int dim, const Array& index) {
    Layout distinct = index;
    for (int other = 0; other < index.rank(); ++other) {
      if (index.strides[other] == 0)
        distinct.shape[other] = std::min<std::int64_t>(index.shape[other], 1);
    }
    if (distinct.numel() == 0) return;
    const Traversal traversal{distinct, distinct.memory_order()};
    traversal.for_each_run(0, distinct.numel(), [&](auto offset, auto, auto length) {
      for (std::int64_t at = 0; at < length; ++at) {
        const std::int64_t pick = index.data<std::int64_t>()[offset + at * traversal.stride()];
        if (pick < 0 || pick >= table[dim]) {
          reject<std::out_of_range>("index {} is out of range for dim {} of shape {}", pick, dim,
                                    table);
        }
      }
    });
  }

  Tiles<std::int64_t> index_;
  Traversal across_;
  std::int64_t stride_;
};

// Moves elements as bytes, whatever they mean.
template <std::size_t Size>
void gather_bytes(const Lookup& lookup, const Array& input, const Array& output) {
  using Bytes = std::array<std::byte, Size>;
  const Bytes* const table = input.data<Bytes>();
  auto* const result = output.data<Bytes>();
  parallel_for(output.numel(), 2, [&](std::int64_t begin, std::int64_t end) {
    lookup.for_each(begin, end,
                    [=](auto position, auto offset) { result[position] = table[offset]; });
  });
}

// On one thread, because indices may repeat.
template <class T>
void scatter_add_as(DType dtype, const Array& source, int dim, const Array& index,
                    const Array& target) {
  const Shape order = row_major_order(target.rank());
  const Staged values = Staged::input(source, order, dtype);
  const Staged table = Staged::input(target, order, dtype);
  Lookup{table.array(), dim, index}.for_each(
      0, index.numel(),
      [to = table.data<T>(), from = values.data<T>()](auto position, auto offset) {
        to[offset] += from[position];
      });
  table.commit();
}

}  // namespace

void CpuBackend::gather(const Array& input, int dim, const Array& index, const Array& output) {
  const Lookup lookup{input, dim, index};
  const Staged result = Staged::output(output, row_major_order(output.rank()), output.dtype);
  switch (size_of(input.dtype)) {
    case 1: gather_bytes<1>(lookup, input, result.array()); break;
    case 2: gather_bytes<2>(lookup, input, result.array()); break;
    case 4: gather_bytes<4>(lookup, input, result.array()); break;
    default: gather_bytes<8>(lookup, input, result.array());
  }
  result.commit();
}

void CpuBackend::scatter_add(const Array& source, int dim, const Array& index,
                             const Array& target) {
  if (is_floating(target.dtype)) {
    scatter_add_as<float>(DType::f32, source, dim, index, target);
  } else {  // Unsigned, so that a sum wraps.
    scatter_add_as<std::uint64_t>(DType::i64, source, dim, index, target);
  }
}

}  // namespace stepscope::engine::cpu
