// The engines that the rig offers for a convolution. Taking the first on trust gives a failure, and
// ignoring their numerical notes gives rounded results.
#include <algorithm>
#include <string>

#include "tests/rig/libraries/convolution.h"
#include "tests/rig/libraries/cudnn_descriptor.h"

namespace stepscope::rig {
namespace {

constexpr cudnnStatus_t bad = CUDNN_STATUS_BAD_PARAM;
constexpr std::int64_t vector_bytes = 16;

// The values are the global indices.
enum class Engine : std::int64_t { unbuildable, converting, tensor_core, staged, direct, count };

struct OperationNames {
  cudnnBackendDescriptorType_t type;
  std::array<Descriptor::Name, 3> tensors;
  Descriptor::Name window, alpha, beta;
  const char* abbreviation;
  const char* direct_kernel;
};

// In the order of Convolution::Pass.
constexpr auto operations = std::to_array<OperationNames>({
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     "dgrad",
     "dgrad_engine"},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     "wgrad",
     "wgrad_alg0_engine"},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
     "fprop",
     "implicit_convolve_sgemm"},
});

struct Graph : Convolution {
  std::array<std::int64_t, 3> ids{};
  std::array<std::int64_t, 3> alignments{};

  Number type() const { return tensors[0].type; }
};

template <std::size_t size>
std::array<std::int64_t, size> integers(const Descriptor& descriptor, Descriptor::Name name) {
  const auto values = descriptor.values<std::int64_t>(name);
  require(values.size() == size, CUDNN_STATUS_NOT_SUPPORTED_SHAPE,
          "the rig convolves only in two dimensions");
  std::array<std::int64_t, size> result{};
  std::ranges::copy(values, result.begin());
  return result;
}

float scalar(const Descriptor& operation, Descriptor::Name name, float unset) {
  if (!operation.attributes.contains(name)) return unset;
  if (operation.at(name).type == CUDNN_TYPE_FLOAT) return operation.value<float>(name);
  return static_cast<float>(operation.value<double>(name));
}

Number number_of(cudnnDataType_t type) {
  if (type == CUDNN_DATA_BFLOAT16) return Number::bf16;
  if (type == CUDNN_DATA_HALF) return Number::f16;
  require(type == CUDNN_DATA_FLOAT, CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE,
          "the rig has only f32, bf16 and f16");
  return Number::f32;
}

Graph read_graph(const Descriptor& descriptor) {
  const auto& nodes = descriptor.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).descriptors;
  const Descriptor& operation = nodes.front();
  const auto* names = std::ranges::find(operations, operation.type, &OperationNames::type);
  require(nodes.size() == 1 && names != operations.end(), CUDNN_STATUS_NOT_SUPPORTED_GRAPH_PATTERN,
          "the rig runs only graphs of one convolution");

  Graph graph;
  graph.pass = static_cast<Convolution::Pass>(names - operations.begin());
  for (int i = 0; i < 3; ++i) {
    const Descriptor& tensor = operation.child(names->tensors[i]);
    graph.tensors[i] = {
        .type = number_of(tensor.value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE)),
        .sizes = integers<4>(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS),
        .strides = integers<4>(tensor, CUDNN_ATTR_TENSOR_STRIDES)};
    graph.ids[i] = tensor.value<std::int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID);
    graph.alignments[i] = tensor.value<std::int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
    require(graph.tensors[i].type == graph.type(), CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE,
            "the tensors differ in type");
  }
  const Descriptor& window = operation.child(names->window);
  require(window.value<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) == CUDNN_DATA_FLOAT,
          CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE, "the rig accumulates only in f32");
  graph.strides = integers<2>(window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  graph.padding = integers<2>(window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  graph.dilations = integers<2>(window, CUDNN_ATTR_CONVOLUTION_DILATIONS);
  graph.flips_filter =
      window.value<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION;
  graph.alpha = scalar(operation, names->alpha, 1);
  graph.beta = scalar(operation, names->beta, 0);

  const auto& [x, w, y] = graph.tensors;
  require(x.sizes[1] % w.sizes[1] == 0 && w.sizes[0] % graph.groups() == 0,
          CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH, "the channels do not divide into groups");
  return graph;
}

// An engine's descriptor, read back.
struct Choice {
  explicit Choice(const Descriptor& descriptor)
      : graph{read_graph(descriptor.child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH))},
        engine{descriptor.value<Engine>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)} {}

  bool has_tensor_cores() const {
    return engine == Engine::converting || engine == Engine::tensor_core;
  }

  Number precision() const {
    if (graph.type() != Number::f32 || !has_tensor_cores()) return graph.type();
    return engine == Engine::converting ? Number::f16 : Number::tf32;
  }

  std::int64_t workspace_bytes() const {
    return engine == Engine::direct ? 0 : graph.tensors[0].count() * std::int64_t{sizeof(float)};
  }

  std::string kernel_name() const;

  Graph graph;
  Engine engine;
};

std::string Choice::kernel_name() const {
  const OperationNames& names = operations[graph.pass];
  const auto by_precision = [&](const char* wide, const char* bf16, const char* f16) {
    if (precision() == Number::bf16) return bf16;
    return precision() == Number::f16 ? f16 : wide;
  };
  if (has_tensor_cores()) {
    return std::string{"sm80_xmma_"} + names.abbreviation + "_implicit_gemm_" +
           by_precision("tf32f32_tf32f32", "bf16bf16_bf16f32", "f16f16_f16f32") +
           "_f32_nhwckrsc_nhwc_tilesize64x64x32_execute_kernel__5x_cudnn";
  }
  // void KERNEL<TYPE>(int)
  const std::string kernel = names.direct_kernel;
  return "_Z" + std::to_string(kernel.size()) + kernel + "I" +
         by_precision("f", "13__nv_bfloat16", "6__half") + "Evi";
}

std::vector<Engine> ranking(const Graph& graph, cudnnBackendHeurMode_t mode) {
  if (mode == CUDNN_HEUR_MODE_FALLBACK) return {Engine::unbuildable, Engine::direct};
  std::vector engines{Engine::unbuildable};
  if (graph.type() == Number::f32) engines.push_back(Engine::converting);
  engines.push_back(Engine::tensor_core);
  // Heuristics do not promise an engine that suits. For these, only the fallback list has one.
  const bool is_unusual = graph.groups() > 1 || std::ranges::max(graph.dilations) > 1;
  if (!is_unusual) engines.push_back(Engine::staged);
  return engines;
}

void derive_heuristics(Descriptor& heuristics) {
  const Attribute graph = heuristics.at(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  const auto mode = heuristics.value<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE);
  Attribute results;
  for (const Engine index : ranking(read_graph(graph.descriptors[0]), mode)) {
    Descriptor engine{.type = CUDNN_BACKEND_ENGINE_DESCRIPTOR};
    engine.attributes[CUDNN_ATTR_ENGINE_OPERATION_GRAPH] = graph;
    engine.store(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, std::vector{index});
    derive_attributes(engine);
    Descriptor configuration{.type = CUDNN_BACKEND_ENGINECFG_DESCRIPTOR};
    configuration.attributes[CUDNN_ATTR_ENGINECFG_ENGINE].descriptors = {engine};
    derive_attributes(configuration);
    results.descriptors.push_back(configuration);
  }
  heuristics.attributes[CUDNN_ATTR_ENGINEHEUR_RESULTS] = results;
}

void derive_engine(Descriptor& engine) {
  const Choice choice{engine};
  require(choice.engine >= Engine{} && choice.engine < Engine::count, bad, "no such engine");
  std::vector<cudnnBackendNumericalNote_t> notes;
  if (choice.has_tensor_cores()) notes.push_back(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  if (choice.engine == Engine::converting)
    notes.push_back(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS);
  engine.store(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, notes);
  engine.attributes[CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE] = {.type = CUDNN_TYPE_BEHAVIOR_NOTE};
}

Choice choice_of_plan(const Descriptor& plan) {
  return Choice{
      plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).child(CUDNN_ATTR_ENGINECFG_ENGINE)};
}

void derive_plan(Descriptor& plan) {
  require(plan.value<const void*>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE), bad, "there is no handle");
  const Choice choice = choice_of_plan(plan);
  require(choice.engine != Engine::unbuildable, CUDNN_STATUS_NOT_SUPPORTED, nullptr);
  require(!choice.has_tensor_cores() || std::ranges::min(choice.graph.alignments) >= vector_bytes,
          CUDNN_STATUS_NOT_SUPPORTED_LAYOUT, nullptr);
  plan.store(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
             std::vector{choice.workspace_bytes()});
}

void bind_tensors(Graph& graph, const Descriptor& variant_pack) {
  const auto ids = variant_pack.values<std::int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto pointers = variant_pack.values<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  for (int i = 0; i < 3; ++i) {
    const std::size_t place = std::ranges::find(ids, graph.ids[i]) - ids.begin();
    require(place < std::min(ids.size(), pointers.size()), bad, "a tensor has no pointer");
    graph.tensors[i].first = pointers[place];
    require(is_aligned(pointers[place], graph.alignments[i]),
            CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER, "a tensor is less aligned than it promised");
    require(graph.tensors[i].is_on_device(), CUDNN_STATUS_EXECUTION_FAILED,
            "a tensor is not all in this device's memory");
  }
}

}  // namespace

void derive_attributes(Descriptor& descriptor) {
  if (descriptor.type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {
    descriptor.store(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, CUDNN_TYPE_INT64,
                     std::vector{Engine::count});
  } else if (descriptor.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) {
    derive_heuristics(descriptor);
  } else if (descriptor.type == CUDNN_BACKEND_ENGINE_DESCRIPTOR) {
    derive_engine(descriptor);
  } else if (descriptor.type == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR) {
    const Choice choice{descriptor.child(CUDNN_ATTR_ENGINECFG_ENGINE)};
    descriptor.store(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                     std::vector{choice.workspace_bytes()});
  } else if (descriptor.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    derive_plan(descriptor);
  }
  descriptor.is_final = true;
}

void execute(const cudnnContext& handle, const Descriptor& plan, const Descriptor& variant_pack) {
  require(handle.device == current_device(CUDNN_STATUS_NOT_INITIALIZED),
          CUDNN_STATUS_BAD_PARAM_STREAM_MISMATCH, "the handle is of another device");
  Choice choice = choice_of_plan(plan);
  bind_tensors(choice.graph, variant_pack);
  void* workspace = nullptr;
  if (choice.workspace_bytes() > 0) {
    workspace = variant_pack.value<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
    require(is_aligned(workspace, vector_bytes) &&
                is_device_memory(workspace, choice.workspace_bytes()),
            bad, "the workspace is missing, misaligned or too small");
  }
  const auto run = [=] {
    spoil(workspace, choice.workspace_bytes());
    choice.graph.compute(choice.precision());
  };
  const Work work{.name = choice.kernel_name(),
                  .run = run,
                  .blocks = dim3((choice.graph.tensors[choice.graph.pass].count() + 4095) / 4096),
                  .threads = dim3(128)};
  require(enqueue(handle.stream, work) == cudaSuccess, CUDNN_STATUS_EXECUTION_FAILED_CUDART,
          "the launch failed");
}

}  // namespace stepscope::rig
