// A convolution as a cuDNN operation graph, and the engine that was chosen to run it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/backend/arguments.h"
#include "engine/cuda/libraries/cudnn_descriptor.h"

namespace stepscope::engine::cuda {

// Any two of the three arrays give the third.
struct Convolution {
  enum class Unknown : std::uint8_t { features, image, weight };
  // What cuDNN is promised of each array's address. Its tensor-core engines need this much.
  static constexpr std::int64_t alignment = 16;

  Unknown unknown;
  bool allows_tf32;
  const Window& window;
  const Array& image;
  const Array& weight;
  const Array& features;
};

class ConvolutionPlan {
 public:
  // Throws std::runtime_error if no engine fits.
  ConvolutionPlan(cudnnHandle_t handle, const Convolution& convolution);

  // Queues it on the current stream. The arrays have the layouts that the plan was made for.
  void run(cudnnHandle_t handle, const Convolution& convolution) const;

 private:
  Descriptor plan_;
  std::int64_t workspace_bytes_;
};

}  // namespace stepscope::engine::cuda
