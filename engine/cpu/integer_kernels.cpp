#include "engine/backend/integer_formulas.h"
#include "engine/cpu/tiles.h"

namespace stepscope::engine::cpu {
namespace {

using integers::Integer;

template <Integer (*Formula)(Integer, Integer, Integer)>
void apply(const std::int64_t* a, const std::int64_t* b, const std::int64_t* c,
           std::int64_t* result, std::int64_t count) {
  for (std::int64_t index = 0; index < count; ++index) {
    result[index] = Formula(a[index], b[index], c[index]).value;
  }
}

}  // namespace

TileKernel<std::int64_t> integer_kernel(Function function) {
#define STEPSCOPE_KERNEL(name, formula) apply<integers::name##_of>,
  static constexpr std::array kernels{STEPSCOPE_EXACT_FUNCTIONS(STEPSCOPE_KERNEL)
                                          STEPSCOPE_PREDICATES(STEPSCOPE_KERNEL)};
  return kernels.at(static_cast<std::size_t>(function));
}

}  // namespace stepscope::engine::cpu
