// A matrix stored by rows is its transpose stored by columns, so cuBLASLt is asked for the
// transpose of the product: the right side times the left.
#include <array>
#include <optional>

#include "engine/cuda/check.h"
#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/libraries/gemm.h"
#include "engine/cuda/libraries/precision.h"
#include "engine/cuda/staging.h"

namespace stepscope::engine::cuda {
namespace {

// Nothing unless the batch has one stride and the rows or the columns are dense and apart.
std::optional<Matrices> as_matrices(const Array& array, std::int64_t batch) {
  const std::int64_t rows = array.shape[array.rank() - 2];
  const std::int64_t columns = array.shape.back();
  const std::optional<Layout> stack = array.reshaped({batch, rows, columns});
  if (!stack) return std::nullopt;
  for (const bool by_columns : {false, true}) {
    const Layout stored = by_columns ? stack->transposed(1, 2) : *stack;
    const std::int64_t length = stored.shape[2];
    const std::int64_t leading = stored.shape[1] == 1 ? length : stored.strides[1];
    if ((length == 1 || stored.strides[2] == 1) && leading >= length) {
      return Matrices{.data = first_byte(array),
                      .transposed = by_columns,
                      .leading = leading,
                      .batch_stride = batch == 1 ? 0 : stored.strides[0]};
    }
  }
  return std::nullopt;
}

// One side of a product, copied only if cuBLASLt cannot read it where it is.
class Operand {
 public:
  Operand(Backend& backend, const Array& array, const Shape& batch_shape) {
    Shape shape = batch_shape;
    shape.push_back(array.shape[array.rank() - 2]);
    shape.push_back(array.shape.back());
    const Array whole = array.seen_as(array.broadcast_to(shape));
    matrices_ = as_matrices(whole, batch_shape.numel());
    if (matrices_) return;
    // Keeping the dense dimension innermost keeps the copy coalesced.
    const int rows = whole.rank() - 2;
    const Shape order = row_major_order(whole.rank(), whole.strides[rows] == 1 ? rows : rows + 1);
    copy_.emplace(backend, Staged::Use::input, whole, order, whole.dtype);
    matrices_ = as_matrices(copy_->array(), batch_shape.numel());
  }

  const Matrices& matrices() const { return *matrices_; }

 private:
  std::optional<Staged> copy_;
  std::optional<Matrices> matrices_;
};

}  // namespace

void CudaBackend::matmul(MatmulPrecision precision, const Array& left, const Array& right,
                         const Array* bias, const Array& output) {
  if (left.shape.back() == 0) {
    copy(bias ? Source{*bias} : Source{0.0}, output);
    return;
  }
  const Shape batch_shape = sizes_between(output.shape, 0, output.rank() - 2);
  const Operand a{*this, right, batch_shape};
  const Operand b{*this, left, batch_shape};
  const Staged result{*this, Staged::Use::output, output};
  std::optional<Staged> shift;
  if (bias) shift.emplace(*this, Staged::Use::input, *bias);

  Gemm gemm{.dtype = output.dtype,
            .allows_tf32 = allows_tf32(precision, output.dtype),
            .m = output.shape.back(),
            .n = output.shape[output.rank() - 2],
            .k = left.shape.back(),
            .batch = batch_shape.numel(),
            .a = a.matrices(),
            .b = b.matrices(),
            .bias = shift ? shift->array().memory : nullptr,
            .result = result.array().memory};
  // Not every shape has an algorithm that also adds the bias.
  if (!bias || !try_gemm(gemm)) {
    gemm.bias = nullptr;
    if (!try_gemm(gemm)) {
      throw_failure("cuBLASLt", "it has no algorithm for " + std::string{to_string(output.dtype)} +
                                    to_string(left.shape) + " times " + to_string(right.shape) +
                                    " on this GPU");
    }
    if (bias)
      map(Function::add, Domain::real, std::array<Source, 2>{result.array(), *bias},
          result.array());
  }
  result.commit();
}

}  // namespace stepscope::engine::cuda
