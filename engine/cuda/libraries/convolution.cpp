#include <array>

#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/libraries/convolution_plan.h"
#include "engine/cuda/libraries/per_gpu.h"
#include "engine/cuda/libraries/precision.h"
#include "engine/cuda/staging.h"

namespace stepscope::engine::cuda {
namespace {

using Unknown = Convolution::Unknown;
using PlanKey = std::vector<std::int64_t>;

PlanKey key_of(const Convolution& convolution) {
  PlanKey key{static_cast<std::int64_t>(convolution.unknown), convolution.allows_tf32,
              static_cast<std::int64_t>(convolution.image.dtype)};
  const Window& window = convolution.window;
  for (const Size2d size : {window.stride, window.padding, window.dilation}) {
    key.insert(key.end(), {size.height, size.width});
  }
  for (const Array* array : {&convolution.image, &convolution.weight}) {
    key.insert(key.end(), array->shape.begin(), array->shape.end());
  }
  return key;
}

struct Library {
  Library() { check(cudnnCreate(&handle), "cudnnCreate"); }

  cudnnHandle_t handle = nullptr;
  std::mutex mutex;  // A handle serves one thread at a time.
  // None is ever dropped: a CUDA graph may hold a kernel that its plan compiled.
  std::map<PlanKey, ConvolutionPlan> plans;
};

void run(const Convolution& convolution) {
  auto& library = state_of_current_gpu<Library>();
  const std::scoped_lock lock{library.mutex};
  check(cudnnSetStream(library.handle, current_stream()), "cudnnSetStream");
  const auto entry = library.plans.try_emplace(key_of(convolution), library.handle, convolution);
  entry.first->second.run(library.handle, convolution);
}

// Tensor cores want all three channels-last, which is how images stay between layers.
void solve_for(Unknown unknown, Backend& backend, MatmulPrecision precision, const Window& window,
               const Array& image_array, const Array& weight_array, const Array& features_array) {
  const auto stage = [&](const Array& array, Unknown which) {
    const Staged::Use use = which == unknown ? Staged::Use::output : Staged::Use::input;
    return Staged{backend, use, array, channels_last_order(), array.dtype, Convolution::alignment};
  };
  const std::array staged{stage(features_array, Unknown::features),
                          stage(image_array, Unknown::image), stage(weight_array, Unknown::weight)};
  const auto& [features, image, weight] = staged;
  run({unknown, allows_tf32(precision, image_array.dtype), window, image.array(), weight.array(),
       features.array()});
  staged[static_cast<std::size_t>(unknown)].commit();
}

void add_to_channels(Backend& backend, const Array& bias, const Array& images) {
  const Array per_channel = bias.seen_as(bias.unsqueezed(1).unsqueezed(1));
  backend.map(Function::add, Domain::real, std::array<Source, 2>{images, per_channel}, images);
}

}  // namespace

void CudaBackend::convolve(MatmulPrecision precision, const Window& window, const Array& image,
                           const Array& weight, const Array* bias, const Array& features) {
  solve_for(Unknown::features, *this, precision, window, image, weight, features);
  if (bias) add_to_channels(*this, *bias, features);
}

void CudaBackend::convolve_transposed(MatmulPrecision precision, const Window& window,
                                      const Array& features, const Array& weight, const Array* bias,
                                      const Array& image) {
  solve_for(Unknown::image, *this, precision, window, image, weight, features);
  if (bias) add_to_channels(*this, *bias, image);
}

void CudaBackend::convolve_for_weight(MatmulPrecision precision, const Window& window,
                                      const Array& image, const Array& features,
                                      const Array& weight) {
  solve_for(Unknown::weight, *this, precision, window, image, weight, features);
}

}  // namespace stepscope::engine::cuda
