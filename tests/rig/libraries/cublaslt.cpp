// The calls of cuBLASLt that need a GPU. Descriptors, layouts and preferences are the real ones.
#include <cublasLt.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "tests/rig/libraries/product.h"

struct cublasLtContext {  // NOLINT(readability-identifier-naming): the header names it.
  int device;
};

namespace stepscope::rig {
namespace {

constexpr cublasStatus_t invalid = CUBLAS_STATUS_INVALID_VALUE;
constexpr cublasStatus_t unsupported = CUBLAS_STATUS_NOT_SUPPORTED;
constexpr std::size_t widest_access_bytes = 16;
constexpr std::size_t workspace_alignment = 256;

// What the rig keeps in a cublasLtMatmulAlgo_t. As real ones do, it relies on all the alignment
// that its search was promised.
struct Algorithm {
  std::array<std::uint32_t, 5> alignments;  // Of A, B, C, D and the bias.
  Number precision;
  std::size_t workspace_bytes;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

// The widest access that suits the start of every row or column.
std::uint32_t alignment_of(const View& matrix) {
  std::size_t bytes = std::gcd(widest_access_bytes, reinterpret_cast<std::uintptr_t>(matrix.first));
  for (const std::int64_t stride : matrix.strides) {
    if (stride > 1) bytes = std::gcd(bytes, stride * size_of(matrix.type));
  }
  return bytes;
}

Algorithm best_algorithm(const Product& product) {
  return {.alignments = {alignment_of(product.a), alignment_of(product.b), alignment_of(product.c),
                         alignment_of(product.d), alignment_of(product.bias)},
          .precision = product.precision};
}

void check_handle(cublasLtHandle_t handle) {
  require(handle, CUBLAS_STATUS_NOT_INITIALIZED, "there is no handle");
  require(handle->device == current_device(CUBLAS_STATUS_NOT_INITIALIZED),
          CUBLAS_STATUS_EXECUTION_FAILED, "the handle is of another device");
}

// The first needs a workspace, if one is allowed.
std::vector<Algorithm> search(const Product& product, cublasLtMatmulPreference_t preference) {
  constexpr std::array promises{
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
  Algorithm plain = best_algorithm(product);
  for (std::size_t i = 0; i < promises.size(); ++i) {
    const auto bytes =
        attribute<std::uint32_t>(cublasLtMatmulPreferenceGetAttribute, preference, promises[i]);
    require(bytes >= size_of(i < 2 ? product.a.type : product.d.type), unsupported,
            "an alignment is less than an element");
    plain.alignments[i] = std::gcd(plain.alignments[i], bytes);
  }
  Algorithm split = plain;
  split.workspace_bytes = product.d.count() * sizeof(float);
  const auto allowed_bytes = attribute<std::uint64_t>(
      cublasLtMatmulPreferenceGetAttribute, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
  if (split.workspace_bytes > allowed_bytes) return {plain};
  return {split, plain};
}

void check_matrices(const Product& product, const Algorithm& algorithm, bool reads_c) {
  require(algorithm.precision == product.precision && algorithm.alignments[0] > 0, unsupported,
          "the algorithm is for another product");
  const std::array matrices{&product.a, &product.b, reads_c ? &product.c : nullptr, &product.d,
                            product.has_bias ? &product.bias : nullptr};
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    const View* matrix = matrices[i];
    if (!matrix) continue;
    require(matrix->first, invalid, "a matrix or the bias is null");
    require(alignment_of(*matrix) >=
                std::max<std::size_t>(algorithm.alignments[i], size_of(matrix->type)),
            unsupported, "a matrix or the bias is less aligned than the algorithm needs");
    require(matrix->is_on_device(), CUBLAS_STATUS_EXECUTION_FAILED,
            "a matrix or the bias is not all in this device's memory");
  }
  require(product.c.first != product.d.first || product.c.strides == product.d.strides, invalid,
          "C is D, with another layout");
  require(product.d.first != product.a.first && product.d.first != product.b.first, invalid,
          "D is also a factor");
}

void check_workspace(const Algorithm& algorithm, const void* workspace, std::size_t bytes) {
  require(bytes >= algorithm.workspace_bytes, invalid, "the workspace is too small");
  require(is_aligned(workspace, workspace_alignment), invalid, "the workspace is misaligned");
  require(bytes == 0 || is_device_memory(workspace, bytes), invalid,
          "the workspace is not all in this device's memory");
}

}  // namespace
}  // namespace stepscope::rig

using namespace stepscope::rig;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return status_of<cublasStatus_t>(__func__, [&] {
    require(handle, invalid, "the result is null");
    *handle = new cublasLtContext{current_device(CUBLAS_STATUS_NOT_INITIALIZED)};
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int requested,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  return status_of<cublasStatus_t>(__func__, [&] {
    check_handle(handle);
    require(requested > 0 && results && found, invalid, "there is no room for a result");
    *found = 0;
    std::fill_n(results, requested, cublasLtMatmulHeuristicResult_t{.state = unsupported});
    for (const Algorithm& algorithm : search(Product{{operation, a, b, c, d}}, preference)) {
      if (*found == requested) break;
      auto& result = results[(*found)++];
      result = {.workspaceSize = algorithm.workspace_bytes, .wavesCount = 1};
      std::memcpy(&result.algo, &algorithm, sizeof algorithm);
    }
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* chosen,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  return status_of<cublasStatus_t>(__func__, [&] {
    check_handle(handle);
    require(alpha && beta, invalid, "alpha or beta is null");
    const float alpha_value = *static_cast<const float*>(alpha);
    const float beta_value = *static_cast<const float*>(beta);
    Product product{{operation, a_layout, b_layout, c_layout ? c_layout : d_layout, d_layout}};
    product.a.first = const_cast<void*>(a);
    product.b.first = const_cast<void*>(b);
    product.c.first = const_cast<void*>(c);
    product.d.first = d;

    Algorithm algorithm = best_algorithm(product);
    if (chosen) std::memcpy(&algorithm, chosen, sizeof algorithm);
    check_matrices(product, algorithm, beta_value != 0);
    check_workspace(algorithm, workspace, workspace_bytes);

    const auto run = [=] {
      spoil(workspace, algorithm.workspace_bytes);
      product.compute(alpha_value, beta_value);
    };
    const Work work{
        .name = product.kernel_name(std::min(algorithm.alignments[0], algorithm.alignments[1])),
        .run = run,
        .blocks = dim3((product.d.count() + 8191) / 8192),
        .threads = dim3(128)};
    require(enqueue(stream, work) == cudaSuccess, CUBLAS_STATUS_EXECUTION_FAILED,
            "the launch failed");
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
