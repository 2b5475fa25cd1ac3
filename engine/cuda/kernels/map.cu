#include <array>

#include "engine/backend/integer_formulas.h"
#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/kernels/formulas.cuh"
#include "engine/cuda/kernels/launch.cuh"
#include "engine/cuda/kernels/packs.cuh"
#include "engine/cuda/kernels/transpose.h"

namespace stepscope::engine::cuda {

// A source without data is its constant.
template <class T>
struct Mapping {
  Walk walk;
  Operand operands[4];  // The output, then the sources.
  T constants[3];

  __device__ Place<4> place_of(Int64 pack) const {
    return locate(walk, pack, operands[0], operands[1], operands[2], operands[3]);
  }

  __device__ __forceinline__ Pack<T> source(int index, const Place<4>& place) const {
    const Operand& operand = operands[index + 1];
    return operand.data ? load<T>(operand, place.offsets[index + 1], place.count)
                        : filled(constants[index]);
  }
};

// The compiler drops the loads of operands that a formula ignores.
template <class Formula>
__global__ void elementwise_kernel(const __grid_constant__ Mapping<float> map) {
  if (thread_number() >= map.walk.pack_count) return;
  const Place place = map.place_of(thread_number());
  const Pack a = map.source(0, place);
  const Pack b = map.source(1, place);
  const Pack c = map.source(2, place);
  Pack<float> result;
#pragma unroll
  for (int lane = 0; lane < pack_width; ++lane)
    result[lane] = Formula::of(a[lane], b[lane], c[lane]);
  store(map.operands[0], place.offsets[0], place.count, result);
}

// For arrays of one 16-bit dtype in whole, aligned packs of 128 bits.
template <class Formula>
__global__ void narrow_elementwise_kernel(const __grid_constant__ Mapping<float> map) {
  using Bits = Pack<Bf16, narrow_pack_width>;
  if (thread_number() >= map.walk.pack_count) return;
  const Place place = map.place_of(thread_number());
  const auto bits_of = [&](int index) -> Bits& {
    return *reinterpret_cast<Bits*>(map.operands[index].data + 2 * place.offsets[index]);
  };
  // All loads are under way before the first conversion waits for one.
  Bits bits[3]{};
#pragma unroll
  for (int index = 0; index < 3; ++index) {
    if (map.operands[index + 1].data) bits[index] = bits_of(index + 1);
  }
  const bool is_f16 = map.operands[0].dtype == DType::f16;
  Bits result;
#pragma unroll
  for (int lane = 0; lane < narrow_pack_width; ++lane) {
    const auto source = [&](int index) {
      const Bf16 element = bits[index][lane];
      const float value = is_f16 ? F16{element.bits}.widened() : element.widened();
      return map.operands[index + 1].data ? value : map.constants[index];
    };
    const float value = Formula::of(source(0), source(1), source(2));
    result[lane].bits = is_f16 ? F16::nearest(value).bits : Bf16::nearest(value).bits;
  }
  bits_of(0) = result;
}

__device__ inline Int64 integer_formula(Function function, Int64 a, Int64 b, Int64 c) {
  switch (function) {
#define STEPSCOPE_CASE(name, expression) \
  case Function::name: return integers::name##_of(a, b, c).value;
    STEPSCOPE_EXACT_FUNCTIONS(STEPSCOPE_CASE)
    STEPSCOPE_PREDICATES(STEPSCOPE_CASE)
#undef STEPSCOPE_CASE
    default: return 0;
  }
}

// Training does too little arithmetic on integers for each function to earn a kernel.
__global__ void integer_elementwise_kernel(const __grid_constant__ Mapping<Int64> map,
                                           Function function) {
  if (thread_number() >= map.walk.pack_count) return;
  const Place place = map.place_of(thread_number());
  const Pack a = map.source(0, place);
  const Pack b = map.source(1, place);
  const Pack c = map.source(2, place);
  Pack<Int64> result;
#pragma unroll
  for (int lane = 0; lane < pack_width; ++lane) {
    result[lane] = integer_formula(function, a[lane], b[lane], c[lane]);
  }
  store(map.operands[0], place.offsets[0], place.count, result);
}

namespace {

struct RealKernels {
  void (*general)(Mapping<float>);
  void (*narrow)(Mapping<float>);
};

#define STEPSCOPE_KERNELS(name, expression) \
  {elementwise_kernel<formula::name>, narrow_elementwise_kernel<formula::name>},
const RealKernels real_kernels[] = {STEPSCOPE_FUNCTIONS(STEPSCOPE_KERNELS)};
#undef STEPSCOPE_KERNELS

template <class T>
Mapping<T> plan_mapping(std::span<const Source> sources, const Array& output, int width) {
  Mapping<T> map{};
  const Array no_data{{output.dtype, output.shape, Shape::filled(output.rank(), 0)}};
  std::array arrays{output, no_data, no_data, no_data};
  for (std::size_t index = 0; index < sources.size(); ++index) {
    const auto& [array, constant] = sources[index];
    if (array) {
      arrays[index + 1] = array->seen_as(array->broadcast_to(output.shape));
    } else if constexpr (std::is_same_v<T, float>) {
      map.constants[index] = static_cast<float>(constant.real());
    } else {
      map.constants[index] = constant.integer();
    }
  }
  map.walk = plan_walk(output.memory_order(), arrays, map.operands, width);
  return map;
}

bool suits_narrow_kernel(const Mapping<float>& map) {
  for (const Operand& operand : map.operands) {
    if (operand.data && (!operand.is_packed || operand.dtype != map.operands[0].dtype))
      return false;
  }
  return map.walk.row_length % narrow_pack_width == 0;
}

}  // namespace

void CudaBackend::map(Function function, Domain domain, std::span<const Source> sources,
                      const Array& output) {
  const Array* const first = sources.front().array;
  if (function == Function::copy && first && copy_if_transposing(domain, *first, output)) return;
  if (domain == Domain::integer) {
    const auto map = plan_mapping<Int64>(sources, output, pack_width);
    launch(integer_elementwise_kernel, spread_over(map.walk.pack_count), map, function);
    return;
  }
  const RealKernels& kernels = real_kernels[static_cast<int>(function)];
  if (size_of(output.dtype) == 2) {
    const auto map = plan_mapping<float>(sources, output, narrow_pack_width);
    if (suits_narrow_kernel(map)) {
      launch(kernels.narrow, spread_over(map.walk.pack_count), map);
      return;
    }
  }
  const auto map = plan_mapping<float>(sources, output, pack_width);
  launch(kernels.general, spread_over(map.walk.pack_count), map);
}

}  // namespace stepscope::engine::cuda
