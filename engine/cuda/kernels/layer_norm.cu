// A team for each row. It reads the row once from memory, and again from the cache.
#include "engine/cuda/cuda_backend.h"
#include "engine/cuda/kernels/launch.cuh"
#include "engine/cuda/kernels/teams.cuh"
#include "engine/cuda/staging.h"

namespace stepscope::engine::cuda {

struct NormalizedRows {
  __device__ bool has_row() const { return team_number() < count; }

  // Calls visit(column, offset, count) for this thread's packs.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
    const Int64 start = team_number() * length;
    for_my_packs(has_row() ? length : 0,
                 [&](Int64 column, int lanes) { visit(column, start + column, lanes); });
  }

  __device__ float mean_of(float own_sum) const {
    return fold_team<Sum>(own_sum) / static_cast<float>(length);
  }

  Int64 count;
  Int64 length;
  float* moments;
};

__global__ void __launch_bounds__(max_block_threads)
    layer_norm_kernel(NormalizedRows rows, Run input, Run weight, Run bias, float epsilon,
                      Run output) {
  float sum = 0;
  rows.for_each([&](Int64, Int64 offset, int count) {
    const Pack values = load_reals(input, offset, count);
    for_lanes(count, [&](int lane) { sum += values[lane]; });
  });
  const float mean = rows.mean_of(sum);

  float squares = 0;
  rows.for_each([&](Int64, Int64 offset, int count) {
    const Pack values = load_reals(input, offset, count);
    for_lanes(count, [&](int lane) { squares += (values[lane] - mean) * (values[lane] - mean); });
  });
  const float inverse_deviation = 1 / sqrtf(rows.mean_of(squares) + epsilon);

  rows.for_each([&](Int64 column, Int64 offset, int count) {
    Pack<float> values = load_reals(input, offset, count);
    const Pack scales = load_reals(weight, column, count);
    const Pack shifts = load_reals(bias, column, count);
    for_lanes(pack_width, [&](int lane) {
      values[lane] = (values[lane] - mean) * inverse_deviation * scales[lane] + shifts[lane];
    });
    store_reals(output, offset, count, values);
  });
  if (!rows.has_row() || threadIdx.x != 0) return;
  rows.moments[2 * team_number()] = mean;
  rows.moments[2 * team_number() + 1] = inverse_deviation;
}

__global__ void __launch_bounds__(max_block_threads)
    layer_norm_grad_kernel(NormalizedRows rows, Run gradient, Run input, Run weight,
                           Run input_gradient, Run weight_terms) {
  const float* const moments = rows.moments + (rows.has_row() ? 2 * team_number() : 0);
  const float mean = moments[0];
  const float inverse_deviation = moments[1];
  // Stores term(gradient, weight, normalized input) for each element.
  const auto write_row = [&](const Run& output, auto term) {
    rows.for_each([&](Int64 column, Int64 offset, int count) {
      Pack<float> slopes = load_reals(gradient, offset, count);
      const Pack values = load_reals(input, offset, count);
      const Pack scales = load_reals(weight, column, count);
      for_lanes(count, [&](int lane) {
        slopes[lane] = term(slopes[lane], scales[lane], (values[lane] - mean) * inverse_deviation);
      });
      store_reals(output, offset, count, slopes);
    });
  };
  float slopes = 0;
  float tilts = 0;
  write_row(weight_terms, [&](float slope, float scale, float normalized) {
    slopes += slope * scale;
    tilts += slope * normalized * scale;
    return slope * normalized;
  });
  const float mean_slope = rows.mean_of(slopes);
  const float mean_tilt = rows.mean_of(tilts);
  write_row(input_gradient, [&](float slope, float scale, float normalized) {
    return (slope * scale - mean_slope - normalized * mean_tilt) * inverse_deviation;
  });
}

namespace {

// An array in row-major order, for as long as this lives.
struct DenseRows : Staged {
  using Staged::Staged;
  Run of(const NormalizedRows& rows) const { return rows_of(array(), rows.length); }
};

NormalizedRows rows_for(const Array& weight, const Array& moments) {
  return {moments.shape[0], weight.numel(), moments.data<float>()};
}

}  // namespace

void CudaBackend::layer_norm(const Array& input, const Array& weight, const Array& bias,
                             double epsilon, const Array& output, const Array& moments) {
  const NormalizedRows rows = rows_for(weight, moments);
  const DenseRows values{*this, Staged::Use::input, input};
  const DenseRows scales{*this, Staged::Use::input, weight};
  const DenseRows shifts{*this, Staged::Use::input, bias};
  const DenseRows result{*this, Staged::Use::output, output};
  launch(layer_norm_kernel, teams_for(rows.count, ceil_div(rows.length, pack_width)), rows,
         values.of(rows), scales.of(rows), shifts.of(rows), static_cast<float>(epsilon),
         result.of(rows));
  result.commit();
}

void CudaBackend::layer_norm_grad(const Array& gradient, const Array& input, const Array& weight,
                                  const Array& moments, const Array& input_gradient,
                                  const Array& weight_terms) {
  const NormalizedRows rows = rows_for(weight, moments);
  const DenseRows slopes{*this, Staged::Use::input, gradient};
  const DenseRows values{*this, Staged::Use::input, input};
  const DenseRows scales{*this, Staged::Use::input, weight};
  const DenseRows result{*this, Staged::Use::output, input_gradient};
  const DenseRows terms{*this, Staged::Use::output, weight_terms};
  launch(layer_norm_grad_kernel, teams_for(rows.count, ceil_div(rows.length, pack_width)), rows,
         slopes.of(rows), values.of(rows), scales.of(rows), result.of(rows), terms.of(rows));
  result.commit();
  terms.commit();
}

}  // namespace stepscope::engine::cuda
