#pragma once

#include <stepscope/engine.hpp>

#include <cstdlib>

#include "tests/engine/expect_error.h"

namespace stepscope {

inline constexpr Device gpu = Device::cuda();
inline constexpr TensorOptions on_gpu{.device = gpu};

struct OnGpu : testing::Test {
 protected:
  void SetUp() override {
    // A real GPU ignores these. On the rig they give a second device, and one that is soon full.
    setenv("STEPSCOPE_RIG_DEVICES", "2", 0);
    setenv("STEPSCOPE_RIG_MEMORY", "134217728", 0);
    if (!cuda::is_available()) GTEST_SKIP() << "needs a GPU: " << cuda::why_unavailable();
    manual_seed(1);
  }
};

// Whether two tensors on any devices have the same values, or are both undefined.
inline testing::AssertionResult matches(const Tensor& ours, const Tensor& wanted,
                                        double tolerance = 1e-4) {
  const auto on_host = [](const Tensor& tensor) {
    return to(to(tensor.detach(), Device::cpu()), DType::f32);
  };
  const bool is_same = ours.defined() && wanted.defined()
                           ? ours.shape() == wanted.shape() &&
                                 all(abs(on_host(ours) - on_host(wanted)) <= tolerance).item<bool>()
                           : ours.defined() == wanted.defined();
  if (is_same) return testing::AssertionSuccess();
  return testing::AssertionFailure() << ours << " is not " << wanted;
}

inline void expect_same_gradients(const nn::ModuleBase& ours, const nn::ModuleBase& wanted) {
  const std::vector<Tensor> others = wanted.parameters();
  auto other = others.begin();
  for (const auto& [name, parameter] : ours.named_parameters()) {
    EXPECT_TRUE(matches(parameter.grad(), other++->grad())) << name;
  }
}

inline nn::Sequential small_network() {
  return nn::Sequential{nn::Linear{4, 8}, nn::Tanh{}, nn::Linear{8, 2}};
}

template <class Model>
Model copy_on(Device device, const Model& model) {
  Model copy = model;
  copy.move_to(device);
  return copy;
}

}  // namespace stepscope
