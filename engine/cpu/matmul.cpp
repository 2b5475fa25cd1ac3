#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/primitive.h"
#include "engine/cpu/staging.h"

namespace stepscope::engine::cpu {
namespace {

// oneDNN is fast on dense matrices by rows or by columns, and very slow on most other strides.
class Matrices {
 public:
  explicit Matrices(const Array& array)
      : order_{order_for(array)},
        staged_{Staged::input(array, order_, product_dtype(array.dtype))},
        array_{Layout::ordered(staged_.array().dtype, array.shape, order_),
               staged_.array().memory} {
    array_.offset = staged_.array().offset;
  }

  // With the strides of dimensions of size 1 made regular too.
  const Array& array() const { return array_; }

 private:
  static Shape order_for(const Array& array) {
    const int rows = array.rank() - 2;
    const bool by_columns = array.strides[rows] == 1 && !array.is_contiguous();
    return row_major_order(array.rank(), by_columns ? rows : rows + 1);
  }

  Shape order_;
  Staged staged_;
  Array array_;
};

}  // namespace

void CpuBackend::matmul(MatmulPrecision precision, const Array& left, const Array& right,
                        const Array* bias, const Array& output) {
  if (left.shape.back() == 0) {
    copy(bias ? Source{*bias} : Source{0.0}, output);
    return;
  }
  const Matrices a{left};
  const Matrices b{right};
  const Staged result =
      Staged::output(output, row_major_order(output.rank()), product_dtype(output.dtype));
  Array bias_row;
  std::optional<Matrices> shift;
  if (bias) {
    Shape shape = Shape::filled(output.rank(), 1);
    shape.back() = output.shape.back();
    bias_row = bias->seen_as(bias->broadcast_to(shape));
    shift.emplace(bias_row);
  }
  run_primitive({
      .precision = precision,
      .arguments = {{DNNL_ARG_SRC, &a.array()},
                    {DNNL_ARG_WEIGHTS, &b.array()},
                    {DNNL_ARG_BIAS, shift ? &shift->array() : nullptr},
                    {DNNL_ARG_DST, &result.array()}},
      .describe =
          [&](const dnnl::engine& engine, const dnnl::primitive_attr& attributes) {
            return dnnl::matmul::primitive_desc{
                engine,
                strided_descriptor(a.array()),
                strided_descriptor(b.array()),
                shift ? strided_descriptor(shift->array()) : dnnl::memory::desc{},
                strided_descriptor(result.array()),
                attributes};
          },
  });
  result.commit();
}

}  // namespace stepscope::engine::cpu
