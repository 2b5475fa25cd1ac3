#include "engine/backend/sequence_formula.h"
#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/tiles.h"

namespace stepscope::engine::cpu {
namespace {

template <class T, class ValueAt>
void fill_by_position(const Array& output, ValueAt value_at) {
  const Tiles<T> tiles{output, row_major_order(output.rank())};
  parallel_for(output.numel(), 4, [&](std::int64_t begin, std::int64_t end) {
    T buffer[tile_size];
    for (std::int64_t first = begin; first < end; first += tile_size) {
      const std::int64_t count = std::min(tile_size, end - first);
      T* const values = tiles.place(first, buffer);
      for (std::int64_t index = 0; index < count; ++index) {
        values[index] = value_at(first + index);
      }
      tiles.store(first, count, values);
    }
  });
}

}  // namespace

void CpuBackend::generate(const Sequence& sequence, const Array& output) {
  const SequenceFormula formula{sequence, output.dtype};
  if (formula.is_exact()) {
    fill_by_position<std::int64_t>(output,
                                   [&](auto element) { return formula.integer_at(element); });
  } else {
    fill_by_position<float>(output, [&](auto element) { return formula.real_at(element); });
  }
}

}  // namespace stepscope::engine::cpu
