#include "tests/rig/libraries/product.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace stepscope::rig {
namespace {

constexpr cublasStatus_t invalid = CUBLAS_STATUS_INVALID_VALUE;
constexpr cublasStatus_t unsupported = CUBLAS_STATUS_NOT_SUPPORTED;
constexpr int batch = 1;
constexpr int rows = 2;
constexpr int columns = 3;

template <class Value>
Value get(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name) {
  return attribute<Value>(cublasLtMatrixLayoutGetAttribute, layout, name);
}

template <class Value>
Value get(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t name) {
  return attribute<Value>(cublasLtMatmulDescGetAttribute, operation, name);
}

Number number_of(std::int32_t type) {
  if (type == CUDA_R_16BF) return Number::bf16;
  if (type == CUDA_R_16F) return Number::f16;
  require(type == CUDA_R_32F, unsupported, "the rig has only f32, bf16 and f16");
  return Number::f32;
}

std::int32_t order_of(cublasLtMatrixLayout_t layout) {
  return get<std::int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_ORDER);
}

// Only C may have a leading dimension of 0, which repeats one row or column.
View view_of(cublasLtMatrixLayout_t layout, bool may_repeat = false) {
  const auto row_count = get<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_ROWS);
  const auto column_count = get<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_COLS);
  const auto leading = get<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD);
  const auto batch_count = get<std::int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  const auto step = get<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
  const bool by_rows = order_of(layout) == CUBLASLT_ORDER_ROW;

  require(by_rows || order_of(layout) == CUBLASLT_ORDER_COL, unsupported,
          "tiled orders are for integers");
  require(row_count > 0 && column_count > 0 && batch_count > 0, invalid, "a matrix is empty");
  require(leading >= (by_rows ? column_count : row_count) || (may_repeat && leading == 0), invalid,
          "a leading dimension is too small");
  require(
      std::max({row_count, column_count, leading}) <= std::numeric_limits<int>::max() && step >= 0,
      unsupported, "a size or a stride is out of range");
  return {.type = number_of(get<std::int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_TYPE)),
          .sizes = {1, batch_count, row_count, column_count},
          .strides = {0, batch_count > 1 ? step : 0, by_rows ? leading : 1, by_rows ? 1 : leading}};
}

// Returns the letter that kernel names have for it.
char apply_transpose(View& matrix, std::int32_t operation) {
  if (operation == CUBLAS_OP_N) return 'n';
  std::swap(matrix.sizes[rows], matrix.sizes[columns]);
  std::swap(matrix.strides[rows], matrix.strides[columns]);
  return 't';
}

Number precision_of(std::int32_t compute, Number factors, Number result) {
  require(result == factors || result == Number::f32, unsupported,
          "D must have the type of A, or f32");
  if (compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_PEDANTIC) return factors;
  require(factors == Number::f32, unsupported, "the fast compute types are for f32 matrices");
  if (compute == CUBLAS_COMPUTE_32F_FAST_16BF) return Number::bf16;
  if (compute == CUBLAS_COMPUTE_32F_FAST_16F) return Number::f16;
  require(compute == CUBLAS_COMPUTE_32F_FAST_TF32, unsupported, "the rig accumulates only in f32");
  return Number::tf32;
}

View bias_of(const ProductDescriptors& descriptors, const View& d) {
  for (auto* layout : {descriptors.a, descriptors.b, descriptors.d}) {
    require(order_of(layout) == CUBLASLT_ORDER_COL, unsupported, "an epilogue needs column order");
  }
  auto* operation = descriptors.operation;
  const auto type = get<std::int32_t>(operation, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE);
  require(type == -1 || number_of(type) == d.type, unsupported, "the bias must have the type of D");
  return {
      .first = get<void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER),
      .type = d.type,
      .sizes = d.sizes,
      .strides = {0, get<std::int64_t>(operation, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE), 1, 0}};
}

}  // namespace

Product::Product(const ProductDescriptors& descriptors)
    : a{view_of(descriptors.a)},
      b{view_of(descriptors.b)},
      c{view_of(descriptors.c, true)},
      d{view_of(descriptors.d)} {
  const auto setting = [&](auto name) { return get<std::int32_t>(descriptors.operation, name); };
  transposes = {apply_transpose(a, setting(CUBLASLT_MATMUL_DESC_TRANSA)),
                apply_transpose(b, setting(CUBLASLT_MATMUL_DESC_TRANSB))};

  require(a.sizes[columns] == b.sizes[rows] && a.sizes[rows] == d.sizes[rows] &&
              b.sizes[columns] == d.sizes[columns],
          invalid, "the shapes do not make a product");
  require(a.sizes[batch] == d.sizes[batch] && b.sizes[batch] == d.sizes[batch], invalid,
          "the batch counts differ");
  require(d.sizes[batch] == 1 || d.strides[batch] > 0, invalid, "the results of a batch overlap");
  require(
      c.sizes == d.sizes && c.type == d.type && order_of(descriptors.c) == order_of(descriptors.d),
      invalid, "C and D differ in shape, type or order");
  require(setting(CUBLASLT_MATMUL_DESC_TRANSC) == CUBLAS_OP_N, unsupported, "C is transposed");
  require(a.type == b.type, unsupported, "A and B differ in type");
  require(setting(CUBLASLT_MATMUL_DESC_SCALE_TYPE) == CUDA_R_32F &&
              setting(CUBLASLT_MATMUL_DESC_POINTER_MODE) == CUBLASLT_POINTER_MODE_HOST,
          unsupported, "alpha and beta must be floats on the host");
  precision = precision_of(setting(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE), a.type, d.type);

  const std::int32_t epilogue = setting(CUBLASLT_MATMUL_DESC_EPILOGUE);
  has_bias = epilogue == CUBLASLT_EPILOGUE_BIAS;
  require(has_bias || epilogue == CUBLASLT_EPILOGUE_DEFAULT, unsupported,
          "the rig has only the bias epilogue");
  if (has_bias) bias = bias_of(descriptors, d);
}

std::string Product::kernel_name(std::size_t alignment) const {
  if (precision == Number::f32) return "ampere_sgemm_128x64_" + transposes;
  const char* instruction = "s1688gemm";
  if (precision == Number::bf16) instruction = "bf16_s16816gemm_bf16";
  if (precision == Number::f16) instruction = "f16_s16816gemm_f16";
  const std::string kernel = std::string{"cutlass_80_tensorop_"} + instruction + "_128x64_32x6_" +
                             transposes + "_align" + std::to_string(alignment / size_of(a.type));
  // void cutlass::Kernel2<KERNEL>(KERNEL::Params)
  return "_ZN7cutlass7Kernel2I" + std::to_string(kernel.size()) + kernel + "EEvNT_6ParamsE";
}

void Product::compute(float alpha, float beta) const {
  const std::vector<float> left = a.read(precision);
  const std::vector<float> right = b.read(precision);
  std::vector<float> result(d.count());
  const std::int64_t height = d.sizes[rows];
  const std::int64_t width = d.sizes[columns];
  const std::int64_t depth = a.sizes[columns];
  for (std::int64_t row = 0; row < d.sizes[batch] * height; ++row) {
    float* sums = &result[row * width];
    for (std::int64_t k = 0; k < depth; ++k) {
      const float factor = left[row * depth + k];
      const float* terms = &right[(row / height * depth + k) * width];
      for (std::int64_t column = 0; column < width; ++column)
        sums[column] += factor * terms[column];
    }
  }
  blend(alpha, result, beta, c);
  if (has_bias) blend(1, result, 1, bias);
  d.write(result);
}

}  // namespace stepscope::rig
