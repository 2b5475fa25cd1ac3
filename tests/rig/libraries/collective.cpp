#include "tests/rig/libraries/collective.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cstring>

#include "tests/rig/libraries/refusal.h"

namespace stepscope::rig {
namespace {

template <class Value>
Value combine(ncclRedOp_t fold, Value left, Value right) {
  if (fold == ncclProd) return left * right;
  if (fold == ncclMin) return std::min(left, right);
  if (fold == ncclMax) return std::max(left, right);
  return left + right;
}

// As in a ring, each partial result is rounded to the type of the data.
template <class Element, class Value = Element>
void reduce(const Collective& collective, const Exchange& exchange) {
  for (std::size_t i = 0; i < collective.count; ++i) {
    const auto term = [&](int rank) {
      return reinterpret_cast<const Element*>(exchange.data_of(rank))[i];
    };
    Element result = term(0);
    for (int rank = 1; rank < exchange.size(); ++rank) {
      result = combine<Value>(collective.fold, result, term(rank));
    }
    if (collective.fold == ncclAvg) result = static_cast<Value>(result) / exchange.size();
    static_cast<Element*>(collective.output)[i] = result;
  }
}

struct DataType {
  ncclDataType_t type;
  std::size_t bytes;
  const char* name;  // Signed integers share the kernels of unsigned ones.
  void (*reduce)(const Collective&, const Exchange&);
};

constexpr auto data_types = std::to_array<DataType>({
    {ncclInt8, 1, "u8", reduce<std::int8_t>},
    {ncclUint8, 1, "u8", reduce<std::uint8_t>},
    {ncclInt32, 4, "u32", reduce<std::int32_t>},
    {ncclInt64, 8, "u64", reduce<std::int64_t>},
    {ncclFloat16, 2, "f16", reduce<__half, float>},
    {ncclBfloat16, 2, "bf16", reduce<__nv_bfloat16, float>},
    {ncclFloat32, 4, "f32", reduce<float>},
    {ncclFloat64, 8, "f64", reduce<double>},
});

const DataType& describe(ncclDataType_t type) {
  const auto* found = std::ranges::find(data_types, type, &DataType::type);
  require(found != data_types.end(), ncclInvalidArgument, "the rig does not have that type");
  return *found;
}

}  // namespace

std::size_t Collective::bytes() const { return count * describe(type).bytes; }

// NCCL has kernels only for sums, which also run the other reductions.
std::string Collective::kernel_name() const {
  const std::string operation =
      root ? "Broadcast" : std::string{"AllReduce_Sum_"} + describe(type).name;
  const std::string kernel = "ncclDevKernel_" + operation + "_RING_LL";
  return "_Z" + std::to_string(kernel.size()) + kernel + "24ncclDevKernelArgsStorageILm4096EE";
}

void Collective::post(Exchange& exchange) const {
  std::uint64_t signature = count;
  for (const int part : {int{type}, int{fold}, root.value_or(-1) + 1}) {
    signature = signature << 8 | part;
  }
  exchange.post(signature,
                {static_cast<const std::byte*>(input), reads_input(exchange.rank()) ? bytes() : 0});
}

void Collective::finish(const Exchange& exchange) const {
  if (root) {
    std::memcpy(output, exchange.data_of(*root), bytes());
  } else {
    describe(type).reduce(*this, exchange);
  }
}

}  // namespace stepscope::rig
