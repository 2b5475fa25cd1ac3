// The table of cases with which the harness checks every operator.
#pragma once

#include <stepscope/ops.hpp>

#include <functional>
#include <string>
#include <vector>

#include "tests/engine/operators/reference.h"

namespace stepscope::test {

// Random values in [low, high). The harness varies the dtype of those that are f32.
struct Input {
  Index shape;
  double low = -2;
  double high = 2;
  DType dtype = DType::f32;
};

inline Input real(const Index& shape, double low = -2, double high = 2) {
  return {shape, low, high};
}
inline Input integers(const Index& shape, double low, double high) {
  return {shape, low, high, DType::i64};
}
inline Input mask(const Index& shape) { return {shape, 0, 2, DType::boolean}; }

using Tensors = std::vector<Tensor>;
using Compute = std::function<Tensor(const Tensors&)>;

struct Case {
  std::string name;  // The operator's, then optionally a space and what is special here.
  std::vector<Input> inputs;
  Compute compute;
  Reference reference;
  // If so, a floating-point result must have a gradient for each floating-point input.
  bool differentiable = true;
  double tolerance = 2e-5;
};

using Cases = std::vector<Case>;

Cases creation_cases();
Cases elementwise_cases();
Cases image_cases();
Cases indexing_cases();
Cases loss_cases();
Cases matmul_cases();
Cases normalization_cases();
Cases reduction_cases();
Cases update_cases();
Cases view_cases();

// These have no reference. They reach each path of the GPU's kernels, which must match the CPU's.
Cases gpu_path_cases();

}  // namespace stepscope::test

// A Compute from an expression in the input tensors `x`.
#define COMPUTE(...) []([[maybe_unused]] const Tensors& x) -> Tensor { return __VA_ARGS__; }
// A Reference from an expression in the elements `a`, `b` and `c`.
#define POINTWISE(...)                                                                     \
  pointwise([](double a, [[maybe_unused]] double b, [[maybe_unused]] double c) -> double { \
    return __VA_ARGS__;                                                                    \
  })
// For by_index: an expression in the arguments `x` and the index `i`.
#define ELEMENT(...) \
  []([[maybe_unused]] const Arguments& x, const Index& i) -> double { return __VA_ARGS__; }
