#include <cudnn_graph.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>

#include "tests/rig/libraries/convolution.h"
#include "tests/rig/libraries/device_array.h"

namespace stepscope::rig {
namespace {

using testing::ElementsAre;
using Integers = std::vector<std::int64_t>;
using Handle = cudnnBackendDescriptor_t;

// One row of three pixels under a filter of two.
class Cudnn : public testing::Test {
 protected:
  Cudnn() { EXPECT_EQ(cudnnCreate(&handle), CUDNN_STATUS_SUCCESS); }
  ~Cudnn() override {
    std::ranges::for_each(made, cudnnBackendDestroyDescriptor);
    cudnnDestroy(handle);
  }

  Handle make(cudnnBackendDescriptorType_t type) {
    EXPECT_EQ(cudnnBackendCreateDescriptor(type, &made.emplace_back()), CUDNN_STATUS_SUCCESS);
    return made.back();
  }

  template <class Value>
  static void set(Handle owner, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  const std::vector<Value>& values) {
    EXPECT_EQ(cudnnBackendSetAttribute(owner, name, type, values.size(),
                                       static_cast<const void*>(values.data())),
              CUDNN_STATUS_SUCCESS);
  }
  static void set(Handle owner, cudnnBackendAttributeName_t name, const Integers& values) {
    set(owner, name, CUDNN_TYPE_INT64, values);
  }
  static void attach(Handle owner, cudnnBackendAttributeName_t name, Handle child) {
    set(owner, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::vector{child});
  }
  static Handle finalized(Handle descriptor) {
    EXPECT_EQ(cudnnBackendFinalize(descriptor), CUDNN_STATUS_SUCCESS);
    return descriptor;
  }

  Handle row(std::int64_t id, std::int64_t width) {
    Handle tensor = make(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    set(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, std::vector{CUDNN_DATA_FLOAT});
    set(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, {1, 1, 1, width});
    set(tensor, CUDNN_ATTR_TENSOR_STRIDES, {width, width, width, 1});
    set(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, {id});
    set(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16});
    return finalized(tensor);
  }

  Handle forward(std::int64_t result_width) {
    Handle window = make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    set(window, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
        std::vector{CUDNN_DATA_FLOAT});
    set(window, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
        std::vector{CUDNN_CROSS_CORRELATION});
    set(window, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2});
    set(window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {0, 0});
    set(window, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {0, 0});
    set(window, CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1});
    set(window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {1, 1});
    Handle operation = make(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
    attach(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, finalized(window));
    attach(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, row(1, 3));
    attach(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, row(2, 2));
    attach(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, row(3, result_width));
    return operation;
  }

  std::vector<Handle> configurations() {
    Handle graph = make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    set(graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, std::vector{handle});
    attach(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, finalized(forward(2)));
    Handle heuristics = make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    attach(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, finalized(graph));
    set(heuristics, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE,
        std::vector{CUDNN_HEUR_MODE_A});
    std::vector<Handle> results(8);
    std::ranges::generate(results, [&] { return make(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR); });
    std::int64_t count = 0;
    EXPECT_EQ(cudnnBackendGetAttribute(finalized(heuristics), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                       CUDNN_TYPE_BACKEND_DESCRIPTOR, results.size(), &count,
                                       static_cast<void*>(results.data())),
              CUDNN_STATUS_SUCCESS);
    results.resize(count);
    return results;
  }

  cudnnStatus_t run(Handle configuration, void* workspace) {
    Handle plan = make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    set(plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, std::vector{handle});
    attach(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    if (const cudnnStatus_t status = cudnnBackendFinalize(plan)) return status;
    Handle pack = make(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    set(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {3, 1, 2});
    set(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
        std::vector{y.data(), x.data(), w.data()});
    set(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, std::vector{workspace});
    return cudnnBackendExecute(handle, plan, finalized(pack));
  }

  cudnnHandle_t handle = nullptr;
  std::vector<Handle> made;
  DeviceArray<> x{{1 + 0x1p-12F, 2, 0x1p17F}};
  DeviceArray<> w{{1, 10}};
  DeviceArray<> y{{0, 0}};
};

TEST_F(Cudnn, TheRealLibraryRefusesAWrongShape) {
  EXPECT_EQ(CUDNN_STATUS_CATEGORY(cudnnBackendFinalize(forward(3))), CUDNN_STATUS_BAD_PARAM);
}

TEST_F(Cudnn, EnginesFailOverflowRoundOrAreExact) {
  const std::vector<Handle> engines = configurations();
  ASSERT_EQ(engines.size(), 4U);
  const DeviceArray<> workspace{{0, 0, 0}};
  EXPECT_EQ(run(engines[0], workspace.data()), CUDNN_STATUS_NOT_SUPPORTED);
  ASSERT_EQ(run(engines[1], workspace.data()), CUDNN_STATUS_SUCCESS);
  EXPECT_THAT(y.read(), ElementsAre(21, std::numeric_limits<float>::infinity()));
  ASSERT_EQ(run(engines[2], workspace.data()), CUDNN_STATUS_SUCCESS);
  EXPECT_THAT(y.read(), ElementsAre(21, 1310722));
  ASSERT_EQ(run(engines[3], workspace.data()), CUDNN_STATUS_SUCCESS);
  EXPECT_THAT(y.read(), ElementsAre(21 + 0x1p-12F, 1310722));
  EXPECT_EQ(run(engines[3], nullptr), CUDNN_STATUS_BAD_PARAM);
}

// Two groups of one channel, with padding 1, stride 2 and dilation 2. In each, y0 = w1 x1 and
// y1 = w0 x1 + w1 x3.
TEST(Convolution, FindsEachTensorFromTheOtherTwo) {
  const auto find = [](Convolution::Pass pass) {
    std::array<std::vector<float>, 3> values{
        {{1, 2, 3, 4, 5, 6, 7, 8}, {1, 10, 2, 20}, {1, 2, 3, 4}}};
    const Convolution convolution{
        .pass = pass,
        .tensors = {View{values[0].data(), Number::f32, {1, 2, 1, 4}, {8, 4, 4, 1}},
                    View{values[1].data(), Number::f32, {2, 1, 1, 2}, {2, 2, 2, 1}},
                    View{values[2].data(), Number::f32, {1, 2, 1, 2}, {4, 2, 2, 1}}},
        .strides = {1, 2},
        .padding = {0, 1},
        .dilations = {1, 2}};
    convolution.compute(Number::f32);
    return values[pass];
  };
  EXPECT_THAT(find(Convolution::forward), ElementsAre(20, 42, 120, 172));
  EXPECT_THAT(find(Convolution::backward_data), ElementsAre(0, 12, 0, 20, 0, 68, 0, 80));
  EXPECT_THAT(find(Convolution::backward_filter), ElementsAre(4, 10, 24, 50));
}

}  // namespace
}  // namespace stepscope::rig
