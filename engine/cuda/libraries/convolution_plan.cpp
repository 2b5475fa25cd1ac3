#include "engine/cuda/libraries/convolution_plan.h"

#include <algorithm>
#include <array>
#include <optional>

#include "engine/cuda/check.h"
#include "engine/cuda/context.h"
#include "engine/cuda/staging.h"

// Late releases of cuDNN 9 deprecate the two handle attributes, which the early ones require.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace stepscope::engine::cuda {
namespace {

constexpr std::int64_t image_id = 1;
constexpr std::int64_t weight_id = 2;
constexpr std::int64_t features_id = 3;

// FFT engines can ask for many times the memory of their arrays.
constexpr std::int64_t modest_workspace_bytes = std::int64_t{1} << 30;

// What cuDNN calls the parts of each of the three operations.
struct OperationNames {
  cudnnBackendDescriptorType_t type;
  Descriptor::Attribute alpha, beta, window, image, weight, features;
};

constexpr std::array<OperationNames, 3> operation_names{{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
}};

Descriptor describe_array(const Array& array, std::int64_t id) {
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  if (array.dtype != DType::f32) {
    type = array.dtype == DType::f16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  }
  return Descriptor{CUDNN_BACKEND_TENSOR_DESCRIPTOR}
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, type)
      .set_all<std::int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS, array.shape)
      .set_all<std::int64_t>(CUDNN_ATTR_TENSOR_STRIDES, array.strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Convolution::alignment)
      .finalize();
}

// The number of groups follows from the channels of the image and of the weight.
Descriptor describe_window(const Window& window) {
  const auto both = [](Size2d size) { return std::array{size.height, size.width}; };
  return Descriptor{CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR}
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::int64_t{2})
      .set_all<std::int64_t>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, both(window.padding))
      .set_all<std::int64_t>(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, both(window.padding))
      .set_all<std::int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS, both(window.dilation))
      .set_all<std::int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, both(window.stride))
      .finalize();
}

Descriptor describe_graph(cudnnHandle_t handle, const Convolution& convolution) {
  const OperationNames& names = operation_names[static_cast<std::size_t>(convolution.unknown)];
  const Descriptor operation =
      Descriptor{names.type}
          .set(names.alpha, 1.0f)
          .set(names.beta, 0.0f)
          .set(names.window, describe_window(convolution.window))
          .set(names.image, describe_array(convolution.image, image_id))
          .set(names.weight, describe_array(convolution.weight, weight_id))
          .set(names.features, describe_array(convolution.features, features_id))
          .finalize();
  return Descriptor{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR}
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle)
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
      .finalize();
}

// Best first.
std::vector<Descriptor> candidates(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
  Descriptor heuristics{CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR};
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
  if (!heuristics.try_finalize()) return {};
  return heuristics.read_descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                     CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                                     heuristics.count_descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS));
}

// The graph API has no switch for TF32: on f32 arrays, it is what any tensor-core engine does.
bool is_precise_enough(const Descriptor& candidate, const Convolution& convolution) {
  const bool needs_fp32 = convolution.image.dtype == DType::f32 && !convolution.allows_tf32;
  const Descriptor engine =
      candidate.read_descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)
          .at(0);
  const auto notes = engine.read<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                              CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  return std::ranges::none_of(notes, [needs_fp32](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && needs_fp32);
  });
}

std::int64_t workspace_bytes_of(const Descriptor& plan) {
  return plan.read<std::int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 1).at(0);
}

// The first with a modest workspace, or else the one with the smallest.
Descriptor choose_plan(cudnnHandle_t handle, const Convolution& convolution) {
  const Descriptor graph = describe_graph(handle, convolution);
  std::optional<Descriptor> leanest;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& candidate : candidates(graph, mode)) {
      if (!is_precise_enough(candidate, convolution)) continue;
      Descriptor plan{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle)
          .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, candidate);
      if (!plan.try_finalize()) continue;
      if (workspace_bytes_of(plan) <= modest_workspace_bytes) return plan;
      if (!leanest || workspace_bytes_of(plan) < workspace_bytes_of(*leanest))
        leanest.emplace(plan);
    }
  }
  if (leanest) return *leanest;
  throw_failure("cuDNN", "it has no engine for an image of " +
                             std::string{to_string(convolution.image.dtype)} +
                             to_string(convolution.image.shape) + " and a weight of " +
                             to_string(convolution.weight.shape) + " on this GPU");
}

}  // namespace

ConvolutionPlan::ConvolutionPlan(cudnnHandle_t handle, const Convolution& convolution)
    : plan_{choose_plan(handle, convolution)}, workspace_bytes_{workspace_bytes_of(plan_)} {}

void ConvolutionPlan::run(cudnnHandle_t handle, const Convolution& convolution) const {
  const auto workspace = workspace_bytes_ > 0 ? scratch(workspace_bytes_) : nullptr;
  constexpr std::array ids{image_id, weight_id, features_id};
  const std::array pointers{first_byte(convolution.image), first_byte(convolution.weight),
                            first_byte(convolution.features)};
  Descriptor arguments{CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR};
  arguments.set_all<std::int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .set_all<std::byte*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, pointers)
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace.get())
      .finalize();
  check(cudnnBackendExecute(handle, plan_.get(), arguments.get()), "cudnnBackendExecute");
}

}  // namespace stepscope::engine::cuda
