#pragma once

#include "engine/backend/backend.h"

namespace stepscope::engine::cpu {

// Kernels on oneDNN, Highway and OpenMP. Each family is defined in the file named after it.
class CpuBackend final : public Backend {
 public:
  std::byte* reserve_memory(std::int64_t bytes) override;
  void release_memory(std::byte* memory) override;

  void map(Function, Domain, std::span<const Source>, const Array& output) override;
  void run_program(const Program&, Arrays inputs, Arrays outputs) override;
  void generate(const Sequence&, const Array& output) override;

  void reduce(Function fold, const Array& input, double scale, const Array& output) override;
  void find_extreme(Function fold, const Array& input, int dim, const Array& output) override;

  void gather(const Array& input, int dim, const Array& index, const Array& output) override;
  void scatter_add(const Array& source, int dim, const Array& index, const Array& target) override;

  void matmul(MatmulPrecision, const Array& left, const Array& right, const Array* bias,
              const Array& output) override;

  void convolve(MatmulPrecision, const Window&, const Array& image, const Array& weight,
                const Array* bias, const Array& features) override;
  void convolve_transposed(MatmulPrecision, const Window&, const Array& features,
                           const Array& weight, const Array* bias, const Array& image) override;
  void convolve_for_weight(MatmulPrecision, const Window&, const Array& image,
                           const Array& features, const Array& weight) override;

  void max_pool(const Window&, const Array& input, const Array& output) override;
  void max_pool_grad(const Window&, const Array& gradient, const Array& input, const Array& output,
                     const Array& input_gradient) override;
  void avg_pool(const Window&, const Array& input, const Array& output) override;
  void avg_pool_grad(const Window&, const Array& gradient, const Array& input_gradient) override;

  void rotate(const Array& input, const Source& degrees, bool transposed,
              const Array& output) override;

  void softmax(const Softmax&, const Array& input, const Array& output) override;
  void softmax_grad(const Softmax&, const Array& gradient, const Array& output,
                    const Array& input_gradient) override;

  void layer_norm(const Array& input, const Array& weight, const Array& bias, double epsilon,
                  const Array& output, const Array& moments) override;
  void layer_norm_grad(const Array& gradient, const Array& input, const Array& weight,
                       const Array& moments, const Array& input_gradient,
                       const Array& weight_terms) override;

  void sgd(const SgdUpdate&, Arrays parameters, Arrays velocities, Arrays gradients) override;
  void adam(const AdamUpdate&, Arrays parameters, Arrays averages, Arrays square_averages,
            Arrays gradients) override;
};

}  // namespace stepscope::engine::cpu
