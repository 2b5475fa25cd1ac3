// What a kind of device must provide. Every operator is made of these kernels.
//
// Operators have checked the arguments. Unless a kernel says otherwise, its arrays may have any
// strides, an input may be empty, and the outputs are not. 16-bit floats add up in f32.
#pragma once

#include <stepscope/ops/update.hpp>
#include <stepscope/precision.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/backend/arguments.h"
#include "engine/backend/functions.h"
#include "engine/backend/program.h"

namespace stepscope::engine {

class Backend {
 public:
  virtual ~Backend() = default;

  // Null if the device has no room.
  virtual std::byte* reserve_memory(std::int64_t bytes) = 0;
  virtual void release_memory(std::byte* memory) = 0;

  // Applies a function to up to three sources, which broadcast to the output and may be it.
  virtual void map(Function function, Domain domain, std::span<const Source> sources,
                   const Array& output) = 0;
  // The outputs have one shape, to which the inputs broadcast, and share no memory with them.
  virtual void run_program(const Program& program, Arrays inputs, Arrays outputs) = 0;
  // Numbers the output's elements in row-major order and computes each from its number.
  virtual void generate(const Sequence& sequence, const Array& output) = 0;

  // Folds the dimensions that have size 1 in the output with add, maximum or minimum, then
  // multiplies by `scale`. The input is not empty.
  virtual void reduce(Function fold, const Array& input, double scale, const Array& output) = 0;
  // The first position of the maximum or minimum along `dim`, which has size 1 in the output.
  virtual void find_extreme(Function fold, const Array& input, int dim, const Array& output) = 0;

  // `index` has the shape of the output, or of the source. Both throw if an index is out of range.
  virtual void gather(const Array& input, int dim, const Array& index, const Array& output) = 0;
  virtual void scatter_add(const Array& source, int dim, const Array& index,
                           const Array& target) = 0;

  // The three have one rank, and batch dimensions of size 1 broadcast. `bias` is null or one row.
  // Here and in convolutions, `precision` is what products of f32 arrays may be computed in.
  virtual void matmul(MatmulPrecision precision, const Array& left, const Array& right,
                      const Array* bias, const Array& output) = 0;

  // A convolution takes `image` to `features`. Each of the three kernels writes its last array.
  virtual void convolve(MatmulPrecision precision, const Window& window, const Array& image,
                        const Array& weight, const Array* bias, const Array& features) = 0;
  virtual void convolve_transposed(MatmulPrecision precision, const Window& window,
                                   const Array& features, const Array& weight, const Array* bias,
                                   const Array& image) = 0;
  virtual void convolve_for_weight(MatmulPrecision precision, const Window& window,
                                   const Array& image, const Array& features,
                                   const Array& weight) = 0;

  virtual void max_pool(const Window& window, const Array& input, const Array& output) = 0;
  virtual void max_pool_grad(const Window& window, const Array& gradient, const Array& input,
                             const Array& output, const Array& input_gradient) = 0;
  virtual void avg_pool(const Window& window, const Array& input, const Array& output) = 0;
  virtual void avg_pool_grad(const Window& window, const Array& gradient,
                             const Array& input_gradient) = 0;

  // `degrees` broadcasts to the batch. The transpose is the derivative.
  virtual void rotate(const Array& input, const Source& degrees, bool transposed,
                      const Array& output) = 0;

  // The input may be the output.
  virtual void softmax(const Softmax& form, const Array& input, const Array& output) = 0;
  virtual void softmax_grad(const Softmax& form, const Array& gradient, const Array& output,
                            const Array& input_gradient) = 0;

  // Rows are as long as the weight. `moments` is f32 [rows, 2]: the mean and 1 / deviation.
  virtual void layer_norm(const Array& input, const Array& weight, const Array& bias,
                          double epsilon, const Array& output, const Array& moments) = 0;
  // The rows of `weight_terms` add up to the weight's gradient.
  virtual void layer_norm_grad(const Array& gradient, const Array& input, const Array& weight,
                               const Array& moments, const Array& input_gradient,
                               const Array& weight_terms) = 0;

  // These change the parameters and the state in place. Any of the arrays may be empty.
  virtual void sgd(const SgdUpdate& update, Arrays parameters, Arrays velocities,
                   Arrays gradients) = 0;
  virtual void adam(const AdamUpdate& update, Arrays parameters, Arrays averages,
                    Arrays square_averages, Arrays gradients) = 0;

  // Converts and broadcasts.
  void copy(const Source& source, const Array& output) {
    const DType dtype = source.array ? source.array->dtype : source.constant.dtype();
    map(Function::copy, domain_of(dtype), {&source, 1}, output);
  }
};

}  // namespace stepscope::engine
