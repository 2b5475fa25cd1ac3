// One launch updates many tensors. Their addresses travel as its argument, so nothing is copied to
// the GPU first and a graph can capture it.
#include <array>
#include <utility>
#include <vector>

#include "engine/backend/update_formulas.h"
#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/kernels/launch.cuh"
#include "engine/cuda/kernels/teams.cuh"
#include "engine/cuda/staging.h"

namespace stepscope::engine::cuda {

// The lists are the parameters, their states, and last the gradients.
template <int Lists>
struct TensorBatch {
  // A kernel's arguments should stay within 4 KiB.
  static constexpr int capacity = 3968 / (Lists * (sizeof(char*) + 2) + 12);

  char* data[capacity][Lists];
  Int64 lengths[capacity];
  unsigned block_ends[capacity];
  DType dtypes[capacity][Lists];
  bool are_packed[capacity][Lists];
  int count;
};

template <class Formula, int... List>
__global__ void multi_tensor_apply_kernel(
    const __grid_constant__ TensorBatch<sizeof...(List)> batch, const Formula formula) {
  int tensor = 0;
  for (int last = batch.count - 1; tensor < last;) {
    const int middle = (tensor + last) / 2;
    if (blockIdx.x < batch.block_ends[middle]) {
      last = middle;
    } else {
      tensor = middle + 1;
    }
  }
  const Int64 block = blockIdx.x - (tensor == 0 ? 0 : batch.block_ends[tensor - 1]);
  const Int64 offset = (block * blockDim.x + threadIdx.x) * pack_width;
  if (offset >= batch.lengths[tensor]) return;
  const auto count =
      static_cast<int>(Minimum::of(batch.lengths[tensor] - offset, Int64{pack_width}));

  const Run runs[] = {
      {batch.data[tensor][List], 1, batch.dtypes[tensor][List], batch.are_packed[tensor][List]}...};
  Pack<float> packs[] = {load_reals(runs[List], offset, count)...};
#pragma unroll
  for (int lane = 0; lane < pack_width; ++lane) formula(packs[List][lane]...);
#pragma unroll
  for (int list = 0; list + 1 < static_cast<int>(sizeof...(List)); ++list) {
    store_reals(runs[list], offset, count, packs[list]);
  }
}

namespace {

template <int... List, class Formula>
void update_in_batches(Backend& backend, const Formula& formula,
                       const std::array<Arrays, sizeof...(List)>& lists) {
  constexpr int list_count = sizeof...(List);
  static_assert(sizeof(TensorBatch<list_count>) + sizeof(Formula) <= 4096);
  const Arrays parameters = lists.front();
  std::vector<Staged> staged;
  for (std::size_t next = 0; next < parameters.size(); staged.clear()) {
    TensorBatch<list_count> batch{};
    unsigned blocks = 0;
    for (; next < parameters.size() && batch.count < batch.capacity; ++next) {
      const Int64 length = parameters[next].numel();
      if (length == 0) continue;
      const Shape order = parameters[next].memory_order();
      for (int list = 0; list < list_count; ++list) {
        const Array& array = lists[list][next];
        const Run run = rows_of(
            staged.emplace_back(backend, Staged::Use::input, array, order, array.dtype).array(),
            length);
        batch.data[batch.count][list] = run.data;
        batch.dtypes[batch.count][list] = run.dtype;
        batch.are_packed[batch.count][list] = run.is_packed;
      }
      blocks += ceil_div(length, block_threads * pack_width);
      batch.lengths[batch.count] = length;
      batch.block_ends[batch.count++] = blocks;
    }
    launch(multi_tensor_apply_kernel<Formula, List...>, {blocks, block_threads}, batch, formula);
    for (std::size_t index = 0; index < staged.size(); ++index) {
      const bool is_gradient = index % list_count == list_count - 1;
      if (!is_gradient) staged[index].commit();
    }
  }
}

}  // namespace

void CudaBackend::sgd(const SgdUpdate& update, Arrays parameters, Arrays velocities,
                      Arrays gradients) {
  if (velocities.empty()) {
    update_in_batches<0, 1>(*this, SgdFormula{update}, {parameters, gradients});
  } else {
    update_in_batches<0, 1, 2>(*this, SgdFormula{update}, {parameters, velocities, gradients});
  }
}

void CudaBackend::adam(const AdamUpdate& update, Arrays parameters, Arrays averages,
                       Arrays square_averages, Arrays gradients) {
  update_in_batches<0, 1, 2, 3>(*this, AdamFormula{update},
                                {parameters, averages, square_averages, gradients});
}

}  // namespace stepscope::engine::cuda
