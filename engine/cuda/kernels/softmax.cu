// A team for each row. It reads the row twice, the second time from the cache.
#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/kernels/launch.cuh"
#include "engine/cuda/kernels/teams.cuh"
#include "engine/cuda/staging.h"

namespace stepscope::engine::cuda {

struct SoftmaxRows {
  // The columns of this team's row that are not masked.
  __device__ Int64 visible() const {
    const Int64 row = team_number();
    if (row >= count) return 0;
    if (!form.causal) return length;
    return Minimum::of(row - rows_in_matrix.divide(row) * rows_in_matrix.value + 1, length);
  }

  // Writes compute(offset, count) to the visible part of the row, and zeros to the rest.
  template <class Compute>
  __device__ __forceinline__ void write(const Run& output, Compute compute) const {
    const Int64 start = team_number() * length;
    const Int64 end = visible();
    for_my_packs(end == 0 ? 0 : length, [&](Int64 column, int lanes) {
      Pack<float> values{};
      if (column < end) values = compute(start + column, lanes);
      for_lanes(pack_width,
                [&](int lane) { values[lane] = column + lane < end ? values[lane] : 0; });
      store_reals(output, start + column, lanes, values);
    });
  }

  Softmax form;
  Int64 count;
  Int64 length;
  Divisor rows_in_matrix;
};

__global__ void __launch_bounds__(max_block_threads)
    softmax_kernel(const __grid_constant__ SoftmaxRows rows, Run input, Run output) {
  // The product is rounded before the peak is taken from it, so that the peak itself gives 0.
  const auto scaled = [&](Int64 offset, int count) {
    Pack<float> values = load_reals(input, offset, count);
    for_lanes(pack_width,
              [&](int lane) { values[lane] = __fmul_rn(values[lane], rows.form.scale); });
    return values;
  };
  // Each thread keeps its sum relative to the highest value that it has seen.
  float own_peak = -infinity;
  float own_sum = 0;
  for_my_packs(rows.visible(), [&](Int64 column, int count) {
    const Pack values = scaled(team_number() * rows.length + column, count);
    const float earlier_peak = own_peak;
    for_lanes(count, [&](int lane) { own_peak = fmaxf(own_peak, values[lane]); });
    const float origin = own_peak == -infinity ? 0 : own_peak;
    own_sum *= expf(earlier_peak - origin);
    for_lanes(count, [&](int lane) { own_sum += expf(values[lane] - origin); });
  });
  const float peak = fold_team<Maximum>(own_peak);
  const float sum = fold_team<Sum>(own_sum * expf(own_peak - peak));

  const float correction = rows.form.logarithmic ? logf(sum) : 1 / sum;
  rows.write(output, [&](Int64 offset, int count) {
    Pack<float> values = scaled(offset, count);
    for_lanes(pack_width, [&](int lane) {
      const float shifted = values[lane] - peak;
      values[lane] = rows.form.logarithmic ? shifted - correction : expf(shifted) * correction;
    });
    return values;
  });
}

__global__ void __launch_bounds__(max_block_threads)
    softmax_grad_kernel(const __grid_constant__ SoftmaxRows rows, Run gradient, Run output,
                        Run input_gradient) {
  const bool logarithmic = rows.form.logarithmic;
  float own_sum = 0;
  for_my_packs(rows.visible(), [&](Int64 column, int count) {
    const Int64 offset = team_number() * rows.length + column;
    const Pack slopes = load_reals(gradient, offset, count);
    const Pack weights = logarithmic ? filled(1.0f) : load_reals(output, offset, count);
    for_lanes(count, [&](int lane) { own_sum += slopes[lane] * weights[lane]; });
  });
  const float sum = fold_team<Sum>(own_sum);
  rows.write(input_gradient, [&](Int64 offset, int count) {
    Pack<float> slopes = load_reals(gradient, offset, count);
    const Pack values = load_reals(output, offset, count);
    for_lanes(pack_width, [&](int lane) {
      slopes[lane] = rows.form.scale * (logarithmic ? slopes[lane] - expf(values[lane]) * sum
                                                    : values[lane] * (slopes[lane] - sum));
    });
    return slopes;
  });
}

namespace {

// Runs a kernel that takes the inputs and then the output, all with the form's dimension innermost.
template <class Kernel, class... Inputs>
void launch_softmax(Backend& backend, Kernel kernel, const Softmax& form, const Array& written,
                    const Inputs&... inputs) {
  const Shape order = row_major_order(written.rank(), form.dim);
  const Int64 length = written.shape[form.dim];
  const SoftmaxRows rows{form, written.numel() / length, length,
                         divisor_of(form.causal ? written.shape[form.dim - 1] : 1)};
  const Staged result{backend, Staged::Use::output, written, order, written.dtype};
  launch(
      kernel, teams_for(rows.count, ceil_div(length, pack_width)), rows,
      rows_of(Staged{backend, Staged::Use::input, inputs, order, inputs.dtype}.array(), length)...,
      rows_of(result.array(), length));
  result.commit();
}

}  // namespace

void CudaBackend::softmax(const Softmax& form, const Array& input, const Array& output) {
  launch_softmax(*this, softmax_kernel, form, output, input);
}

void CudaBackend::softmax_grad(const Softmax& form, const Array& gradient, const Array& output,
                               const Array& input_gradient) {
  launch_softmax(*this, softmax_grad_kernel, form, input_gradient, gradient, output);
}

}  // namespace stepscope::engine::cuda
