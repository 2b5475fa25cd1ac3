#include <cuda_runtime_api.h>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <vector>

#include "engine/cuda/check.h"
#include "engine/cuda/context.h"
#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/fusion/compiler.h"
#include "engine/cuda/kernels/plan.h"

namespace stepscope::engine::cuda {
namespace {

// All that a kernel's code depends on, which is cheaper to make than its source.
std::vector<int> key_of(const Program& program, const KernelForm& form, int capability) {
  std::vector<int> key{capability,
                       form.width,
                       form.has_short_packs,
                       program.input_count,
                       program.first_result(),
                       program.value_count()};
  for (const float constant : program.constants) key.push_back(std::bit_cast<int>(constant));
  for (const auto& [function, operands, dtype] : program.instructions) {
    key.insert(key.end(), {static_cast<int>(function), operands[0], operands[1], operands[2],
                           static_cast<int>(dtype)});
  }
  key.insert(key.end(), program.outputs.begin(), program.outputs.end());
  for (const auto& [dtype, is_packed] : form.operands) {
    key.push_back(2 * static_cast<int>(dtype) + is_packed);
  }
  return key;
}

// A library belongs to no device, so GPUs of one capability share it. None is ever unloaded: a
// graph or a stream may still hold its kernel.
cudaKernel_t kernel_for(const Program& program, const KernelForm& form) {
  struct Loaded {
    std::vector<char> image;  // CUDA may read it as late as a device's first launch.
    cudaKernel_t kernel = nullptr;
  };
  static std::mutex mutex;
  static auto& cache = *new std::map<std::vector<int>, Loaded>;

  const int capability = current_gpu().capability;
  const std::scoped_lock lock{mutex};
  Loaded& loaded = cache[key_of(program, form, capability)];
  if (loaded.kernel) return loaded.kernel;
  const KernelSource source = write_kernel(program, form);
  if (loaded.image.empty()) loaded.image = compile_kernel(source, capability);
  cudaLibrary_t library = nullptr;
  check(
      cudaLibraryLoadData(&library, loaded.image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
      "cudaLibraryLoadData");
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, library, source.name.c_str()), "cudaLibraryGetKernel");
  return loaded.kernel = kernel;
}

}  // namespace

void CudaBackend::run_program(const Program& program, Arrays inputs, Arrays outputs) {
  const Array& model = outputs.front();
  std::vector<Array> arrays;
  arrays.reserve(inputs.size() + outputs.size());
  for (const Array& input : inputs)
    arrays.push_back(input.seen_as(input.broadcast_to(model.shape)));
  arrays.insert(arrays.end(), outputs.begin(), outputs.end());

  const bool is_narrow =
      std::ranges::all_of(arrays, [](const Array& array) { return size_of(array.dtype) <= 2; });
  KernelForm form{.width = is_narrow ? narrow_pack_width : pack_width};
  std::vector<Operand> operands(arrays.size());
  Walk walk = plan_walk(model.memory_order(), arrays, operands, form.width);
  if (walk.pack_count == 0) return;
  form.has_short_packs = walk.row_length % form.width != 0;
  std::vector<void*> arguments{&walk};
  for (Operand& operand : operands) {
    form.operands.push_back({operand.dtype, operand.is_packed});
    arguments.push_back(&operand);
  }

  const Geometry geometry = spread_over(walk.pack_count);
  const cudaLaunchConfig_t config{
      .gridDim = geometry.blocks, .blockDim = geometry.threads, .stream = current_stream()};
  check(cudaLaunchKernelExC(&config, kernel_for(program, form), arguments.data()),
        "cudaLaunchKernelExC");
}

}  // namespace stepscope::engine::cuda
