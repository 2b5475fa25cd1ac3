#include <cublasLt.h>
#include <gmock/gmock.h>

#include "tests/rig/libraries/device_array.h"

namespace stepscope::rig {
namespace {

using testing::ElementsAre;

// Products of 2 x 2 matrices.
class CublasLt : public testing::Test {
 protected:
  CublasLt() {
    EXPECT_EQ(cublasLtCreate(&handle), CUBLAS_STATUS_SUCCESS);
    cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatrixLayoutInit(&layout, CUDA_R_32F, 2, 2, 2);
    cublasLtMatmulPreferenceInit(&preference);
  }
  ~CublasLt() override { cublasLtDestroy(handle); }

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t name, Value value) {
    ASSERT_EQ(cublasLtMatmulDescSetAttribute(&operation, name, static_cast<const void*>(&value),
                                             sizeof(Value)),
              CUBLAS_STATUS_SUCCESS);
  }

  cublasStatus_t multiply(const float* a, const float* b, float beta = 0) {
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        handle, &operation, &layout, &layout, &layout, &layout, &preference, 1, &best, &found);
    if (status != CUBLAS_STATUS_SUCCESS) return status;
    const float alpha = 1;
    return cublasLtMatmul(handle, &operation, &alpha, a, &layout, b, &layout, &beta, result.data(),
                          &layout, result.data(), &layout, &best.algo, nullptr, 0, nullptr);
  }

  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t layout{};
  cublasLtMatmulPreferenceOpaque_t preference{};
  DeviceArray<> left{{1, 2, 3, 4, 0}};
  DeviceArray<> right{{5, 6, 7, 8}};
  DeviceArray<> result{{1, 1, 1, 1}};
};

TEST_F(CublasLt, MultipliesByColumns) {
  ASSERT_EQ(multiply(left.data(), right.data()), CUBLAS_STATUS_SUCCESS);
  EXPECT_THAT(result.read(), ElementsAre(23, 34, 31, 46));
}

TEST_F(CublasLt, TransposesAndAddsBetaAndABiasForEachRow) {
  const DeviceArray<> bias{{100, 200}};
  set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data());
  ASSERT_EQ(multiply(left.data(), right.data(), 1000), CUBLAS_STATUS_SUCCESS);
  EXPECT_THAT(result.read(), ElementsAre(1117, 1239, 1123, 1253));
}

TEST_F(CublasLt, OnlyTf32RoundsToTenBits) {
  const DeviceArray<> fine{{1 + 0x1p-10F, 1 + 0x1p-12F, 1 + 0x3p-12F, -1 - 0x3p-12F}};
  const DeviceArray<> identity{{1, 0, 0, 1}};
  ASSERT_EQ(multiply(fine.data(), identity.data()), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(result.read(), fine.read());
  set(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, CUBLAS_COMPUTE_32F_FAST_TF32);
  ASSERT_EQ(multiply(fine.data(), identity.data()), CUBLAS_STATUS_SUCCESS);
  EXPECT_THAT(result.read(), ElementsAre(1 + 0x1p-10F, 1, 1 + 0x1p-10F, -1 - 0x1p-10F));
}

TEST_F(CublasLt, RefusesASmallLeadingDimension) {
  cublasLtMatrixLayoutInit(&layout, CUDA_R_32F, 2, 2, 1);
  EXPECT_EQ(multiply(left.data(), right.data()), CUBLAS_STATUS_INVALID_VALUE);
}

TEST_F(CublasLt, RefusesTf32OnHalves) {
  cublasLtMatrixLayoutInit(&layout, CUDA_R_16BF, 2, 2, 2);
  set(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, CUBLAS_COMPUTE_32F_FAST_TF32);
  EXPECT_EQ(multiply(left.data(), right.data()), CUBLAS_STATUS_NOT_SUPPORTED);
}

TEST_F(CublasLt, HoldsTheCallerToTheAlignmentOfTheSearch) {
  EXPECT_EQ(multiply(left.data() + 1, right.data()), CUBLAS_STATUS_NOT_SUPPORTED);
  const std::uint32_t bytes = 4;
  cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                                       &bytes, sizeof bytes);
  ASSERT_EQ(multiply(left.data() + 1, right.data()), CUBLAS_STATUS_SUCCESS);
  EXPECT_THAT(result.read(), ElementsAre(34, 15, 46, 21));
}

TEST_F(CublasLt, RefusesHostMemory) {
  const std::vector<float> host(4);
  EXPECT_EQ(multiply(host.data(), right.data()), CUBLAS_STATUS_EXECUTION_FAILED);
}

}  // namespace
}  // namespace stepscope::rig
