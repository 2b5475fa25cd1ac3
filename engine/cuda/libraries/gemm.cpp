#include "engine/cuda/libraries/gemm.h"

#include <cublasLt.h>

#include <array>
#include <memory>
#include <optional>
#include <type_traits>

#include "engine/cuda/check.h"
#include "engine/cuda/libraries/per_gpu.h"

namespace stepscope::engine::cuda {
namespace {

// Shapes that never repeat must not grow the cache for ever.
constexpr std::size_t max_plans = 4096;
// Many kernels put the batch in a grid dimension, which ends at 65,535. This keeps parts aligned.
constexpr std::int64_t max_batch = 65'280;

void check(cublasStatus_t status, std::string_view call) {
  if (status != CUBLAS_STATUS_SUCCESS) throw_failure(call, cublasLtGetStatusString(status));
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

template <class Value>
void set(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t name, const Value& value) {
  check(cublasLtMatmulDescSetAttribute(
            operation, name, static_cast<const void*>(std::addressof(value)), sizeof(Value)),
        "cublasLtMatmulDescSetAttribute");
}

template <class Value>
void set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name, Value value) {
  check(cublasLtMatrixLayoutSetAttribute(layout, name, &value, sizeof value),
        "cublasLtMatrixLayoutSetAttribute");
}

template <class Value>
void set(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t name,
         Value value) {
  check(cublasLtMatmulPreferenceSetAttribute(preference, name, &value, sizeof value),
        "cublasLtMatmulPreferenceSetAttribute");
}

// The largest power of two, up to 256, that divides the address.
std::uint32_t alignment_of(const std::byte* data) {
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(data) | 256;
  return static_cast<std::uint32_t>(bits & -bits);
}

// There is no preference for the bias, which the epilogue reads as widely as it writes the result.
std::uint32_t result_alignment(const Gemm& gemm) {
  return std::min(alignment_of(gemm.result), alignment_of(gemm.bias));
}

Owned<cublasLtMatmulDesc_t> describe_operation(const Gemm& gemm) {
  const cublasComputeType_t compute =
      gemm.allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  cublasLtMatmulDesc_t operation = nullptr;
  check(cublasLtMatmulDescCreate(&operation, compute, CUDA_R_32F), "cublasLtMatmulDescCreate");
  Owned<cublasLtMatmulDesc_t> owned{operation, cublasLtMatmulDescDestroy};
  set(operation, CUBLASLT_MATMUL_DESC_TRANSA, gemm.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(operation, CUBLASLT_MATMUL_DESC_TRANSB, gemm.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (gemm.bias) {
    set(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, gemm.bias);
  }
  return owned;
}

// `rows` and `columns` are those after any transposition.
Owned<cublasLtMatrixLayout_t> describe_layout(const Gemm& gemm, const Matrices& matrices,
                                              std::int64_t rows, std::int64_t columns) {
  if (matrices.transposed) std::swap(rows, columns);
  cudaDataType type = CUDA_R_32F;
  if (gemm.dtype != DType::f32) type = gemm.dtype == DType::f16 ? CUDA_R_16F : CUDA_R_16BF;
  cublasLtMatrixLayout_t layout = nullptr;
  check(cublasLtMatrixLayoutCreate(&layout, type, rows, columns, matrices.leading),
        "cublasLtMatrixLayoutCreate");
  Owned<cublasLtMatrixLayout_t> owned{layout, cublasLtMatrixLayoutDestroy};
  if (gemm.batch > 1) {
    set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(gemm.batch));
    set(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.batch_stride);
  }
  return owned;
}

Owned<cublasLtMatmulPreference_t> describe_preference(const Gemm& gemm) {
  cublasLtMatmulPreference_t preference = nullptr;
  check(cublasLtMatmulPreferenceCreate(&preference), "cublasLtMatmulPreferenceCreate");
  Owned<cublasLtMatmulPreference_t> owned{preference, cublasLtMatmulPreferenceDestroy};
  // The sizes that NVIDIA recommends from Hopper on, and before it.
  const std::uint64_t workspace_mib = current_gpu().capability >= 90 ? 32 : 4;
  set(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_mib << 20);
  // The other schemes add up the parts of a split product in the result's type.
  set(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
      std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(gemm.a.data));
  set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(gemm.b.data));
  set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, result_alignment(gemm));
  set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, result_alignment(gemm));
  return owned;
}

class Plan {
 public:
  Plan(cublasLtHandle_t handle, const Gemm& gemm)
      : operation_{describe_operation(gemm)},
        a_{describe_layout(gemm, gemm.a, gemm.m, gemm.k)},
        b_{describe_layout(gemm, gemm.b, gemm.k, gemm.n)},
        result_{describe_layout(gemm, {.leading = gemm.m, .batch_stride = gemm.m * gemm.n}, gemm.m,
                                gemm.n)} {
    cublasLtMatmulHeuristicResult_t best{};
    int count = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        handle, operation_.get(), a_.get(), b_.get(), result_.get(), result_.get(),
        describe_preference(gemm).get(), 1, &best, &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return;
    check(status, "cublasLtMatmulAlgoGetHeuristic");
    if (count > 0 && best.state == CUBLAS_STATUS_SUCCESS) choice_ = best;
  }

  bool try_run(cublasLtHandle_t handle, const Gemm& gemm) const {
    if (!choice_) return false;
    if (gemm.bias) set(operation_.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER, gemm.bias);
    const std::size_t workspace_bytes = choice_->workspaceSize;
    const auto workspace = workspace_bytes > 0 ? scratch(workspace_bytes) : nullptr;
    const float alpha = 1;
    const float beta = 0;
    check(cublasLtMatmul(handle, operation_.get(), &alpha, gemm.a.data, a_.get(), gemm.b.data,
                         b_.get(), &beta, gemm.result, result_.get(), gemm.result, result_.get(),
                         &choice_->algo, workspace.get(), workspace_bytes, current_stream()),
          "cublasLtMatmul");
    return true;
  }

 private:
  Owned<cublasLtMatmulDesc_t> operation_;
  Owned<cublasLtMatrixLayout_t> a_;
  Owned<cublasLtMatrixLayout_t> b_;
  Owned<cublasLtMatrixLayout_t> result_;
  std::optional<cublasLtMatmulHeuristicResult_t> choice_;
};

using PlanKey = std::array<std::int64_t, 17>;

PlanKey key_of(const Gemm& gemm) {
  return {gemm.m,
          gemm.n,
          gemm.k,
          gemm.batch,
          static_cast<std::int64_t>(gemm.dtype),
          gemm.allows_tf32,
          gemm.bias != nullptr,
          alignment_of(gemm.bias),
          alignment_of(gemm.result),
          gemm.a.transposed,
          gemm.a.leading,
          gemm.a.batch_stride,
          alignment_of(gemm.a.data),
          gemm.b.transposed,
          gemm.b.leading,
          gemm.b.batch_stride,
          alignment_of(gemm.b.data)};
}

struct Library {
  Library() { check(cublasLtCreate(&handle), "cublasLtCreate"); }

  cublasLtHandle_t handle = nullptr;
  std::mutex mutex;  // A plan holds the bias pointer of the call that is using it.
  std::map<PlanKey, Plan> plans;
};

}  // namespace

bool try_gemm(const Gemm& gemm) {
  auto& library = state_of_current_gpu<Library>();
  const std::scoped_lock lock{library.mutex};
  if (library.plans.size() >= max_plans) library.plans.clear();
  const std::int64_t element_bytes = size_of(gemm.dtype);
  for (std::int64_t first = 0; first < gemm.batch; first += max_batch) {
    Gemm part = gemm;
    part.batch = std::min(max_batch, gemm.batch - first);
    part.a.data += first * gemm.a.batch_stride * element_bytes;
    part.b.data += first * gemm.b.batch_stride * element_bytes;
    part.result += first * gemm.m * gemm.n * element_bytes;
    const Plan& plan = library.plans.try_emplace(key_of(part), library.handle, part).first->second;
    if (!plan.try_run(library.handle, part)) return false;
  }
  return true;
}

}  // namespace stepscope::engine::cuda
