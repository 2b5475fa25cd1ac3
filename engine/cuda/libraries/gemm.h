// Batched matrix products on cuBLASLt, in its own terms: matrices are stored by columns.
#pragma once

#include <stepscope/dtype.hpp>

#include <cstddef>
#include <cstdint>

namespace stepscope::engine::cuda {

struct Matrices {
  const std::byte* data = nullptr;
  bool transposed = false;
  std::int64_t leading = 0;  // Elements from one stored column to the next.
  std::int64_t batch_stride = 0;
};

// result[m, n] = a[m, k] b[k, n] + bias[m], for each of a batch. The result is dense.
struct Gemm {
  DType dtype = DType::f32;
  bool allows_tf32 = false;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t batch = 1;
  Matrices a;
  Matrices b;
  const std::byte* bias = nullptr;
  std::byte* result = nullptr;
};

// Queues it on the current stream. False if cuBLASLt has no algorithm for it.
bool try_gemm(const Gemm& gemm);

}  // namespace stepscope::engine::cuda
