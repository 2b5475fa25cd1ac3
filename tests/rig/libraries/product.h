// A matrix product as cuBLASLt's descriptors state it: D = alpha op(A) op(B) + beta C + bias.
#pragma once

#include <cublasLt.h>

#include <string>

#include "tests/rig/libraries/refusal.h"
#include "tests/rig/libraries/view.h"

namespace stepscope::rig {

struct ProductDescriptors {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a, b, c, d;
};

struct Product {
  // Refuses what cuBLASLt does not support. The pointers of the matrices are left to the caller.
  explicit Product(const ProductDescriptors&);

  std::string kernel_name(std::size_t alignment) const;
  void compute(float alpha, float beta) const;

  // Each is 1 x batch x rows x columns, after its transpose.
  View a, b, c, d, bias;
  bool has_bias = false;
  Number precision = Number::f32;  // Of the factors, as they enter the multiplication.
  std::string transposes;          // "nt" if only B is.
};

// Reads an attribute back from one of the real library's descriptors.
template <class Value, class Descriptor, class Name>
Value attribute(cublasStatus_t (*get)(Descriptor, Name, void*, std::size_t, std::size_t*),
                Descriptor descriptor, Name name) {
  Value value{};
  std::size_t written = 0;
  require(descriptor && get(descriptor, name, static_cast<void*>(&value), sizeof value, &written) ==
                            CUBLAS_STATUS_SUCCESS,
          CUBLAS_STATUS_INVALID_VALUE, "a descriptor is not valid");
  return value;
}

}  // namespace stepscope::rig
