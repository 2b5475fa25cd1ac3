#include <stepscope/ops/matmul.hpp>
#include <stepscope/ops/view.hpp>

#include <cmath>

#include "engine/core/dispatch.h"
#include "engine/ops/softmax.h"
#include "engine/precision/autocast.h"

namespace stepscope {
namespace engine {
namespace {

// Inputs: query, key and value. Outputs: the mixed values, and the weights that mixed them.
class Attention final : public Operator {
 public:
  Attention(const OperatorName& name, const AttentionOptions& options)
      : Operator{name}, options_{options} {}

  Layouts infer(LayoutSpan inputs) const override {
    expect_one_floating_dtype(inputs);
    const Shape& query = inputs[0].shape;
    const Shape& key = inputs[1].shape;
    const Shape& value = inputs[2].shape;
    const int row_dim = query.rank() - 2;
    std::optional<Shape> batch;
    if (row_dim >= 0 && key.rank() == query.rank() && value.rank() == query.rank() &&
        key.back() == query.back() &&
        sizes_between(key, 0, row_dim + 1) == sizes_between(value, 0, row_dim + 1)) {
      batch = broadcast_shapes(sizes_between(query, 0, row_dim), sizes_between(key, 0, row_dim));
    }
    if (!batch) reject("query {}, key {} and value {} do not fit together", query, key, value);

    Shape mixed = *batch;
    mixed.push_back(query[row_dim]);
    Shape weights = mixed;
    mixed.push_back(value.back());
    weights.push_back(key[row_dim]);
    return {Layout::contiguous(inputs[0].dtype, mixed),
            Layout::contiguous(inputs[0].dtype, weights)};
  }

  std::int64_t flops(LayoutSpan inputs, LayoutSpan outputs) const override {
    return 2 * outputs[1].numel() * (inputs[0].shape.back() + inputs[2].shape.back());
  }

  void run(Backend& backend, Arrays inputs, Arrays outputs) const override {
    const MatmulPrecision precision = get_matmul_precision();
    const Array& key = inputs[1];
    const Array& weights = outputs[1];
    if (weights.numel() > 0) {
      backend.matmul(precision, inputs[0],
                     key.seen_as(key.transposed(key.rank() - 2, key.rank() - 1)), nullptr, weights);
      backend.softmax(softmax_for(key), weights, weights);
    }
    if (outputs[0].numel() > 0) backend.matmul(precision, weights, inputs[2], nullptr, outputs[0]);
  }

  bool saves_input(std::size_t, Needs) const override { return true; }
  bool saves_output(std::size_t output) const override { return output == 1; }

  Tensors derivatives(const Derivation& at) const override {
    const Tensor& weights = at.outputs[1];
    Tensors gradients(3);
    if (at.needs[2]) gradients[2] = matmul(transpose(weights), at.gradient);
    if (!at.needs.any_but(2)) return gradients;
    const Tensor scores = softmax_grad(softmax_for(at.input_layouts[1]),
                                       matmul(at.gradient, transpose(at.inputs[2])), weights);
    if (at.needs[0]) gradients[0] = matmul(scores, at.inputs[1]);
    if (at.needs[1]) gradients[1] = matmul(transpose(scores), at.inputs[0]);
    return gradients;
  }

 private:
  Softmax softmax_for(const Layout& key) const {
    const double usual_scale = 1 / std::sqrt(std::max<std::int64_t>(key.shape.back(), 1));
    return {.dim = key.rank() - 1,
            .scale = static_cast<float>(options_.scale.value_or(usual_scale)),
            .causal = options_.is_causal};
  }

  AttentionOptions options_;
};

}  // namespace
}  // namespace engine

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  static const engine::OperatorName name{"scaled_dot_product_attention", STEPSCOPE_ROLE_ATTENTION};
  using engine::autocast_low;
  return engine::call<engine::Attention>(
      {autocast_low(query), autocast_low(key), autocast_low(value)}, name, options);
}

}  // namespace stepscope
