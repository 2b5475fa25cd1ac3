#include <stepscope/ops/indexing.hpp>
#include <stepscope/ops/loss.hpp>
#include <stepscope/ops/normalization.hpp>
#include <stepscope/ops/reduction.hpp>
#include <stepscope/ops/view.hpp>

#include "engine/core/dispatch.h"
#include "engine/ops/map.h"
#include "engine/precision/autocast.h"

namespace stepscope {
namespace {

using engine::autocast_f32;
using engine::Composite;
using engine::evaluate;
using engine::Function;
using engine::OperatorName;
using engine::Point;
using engine::reject;
using Derivative = engine::MapRule::Derivative;

Tensor reduced(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::mean ? mean(losses) : sum(losses);
}

Tensor pointwise(Function function, const Tensor& first, const Tensor& second, Derivative by_first,
                 Derivative by_second) {
  return engine::map({function, engine::Saves::operands, {by_first, by_second}},
                     {autocast_f32(first), autocast_f32(second)});
}

// Broadcasting [N] against [N, 1] would quietly compare every pair.
void expect_same_shape(const Tensor& input, const Tensor& target) {
  if (input.shape() != target.shape()) {
    reject("the input has shape {}, but the target has {}", input.shape(), target.shape());
  }
}

int class_dim(const Tensor& input, const Tensor& target) {
  const int dim = input.ndim() > 1 ? 1 : 0;
  Shape expected = input.shape();
  if (!expected.empty()) expected.erase(dim);
  if (input.ndim() == 0 || target.shape() != expected || target.dtype() != DType::i64) {
    reject("an input of shape {} needs a target i64{}, not {}{}", input.shape(), expected,
           target.dtype(), target.shape());
  }
  return dim;
}

Tensor negative_likelihood(const Tensor& log_probabilities, int dim, const Tensor& target,
                           const ClassLossOptions& options) {
  const Tensor counts = target != options.ignore_index;
  const Tensor picked = gather(log_probabilities, dim, unsqueeze(target * counts, dim));
  const Tensor losses = where(counts, -squeeze(autocast_f32(picked), dim), 0);
  if (options.reduction != Reduction::mean) return reduced(losses, options.reduction);
  return to(sum(to(losses, DType::f32)) / sum(counts), losses.dtype());
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  static const OperatorName name{"mse_loss"};
  const Composite scope{name, {input, target}};
  expect_same_shape(input, target);
  const Derivative by_input = [](const Point& at) {
    return evaluate(Function::squared_error_grad, {at.gradient, at.a, at.b});
  };
  const Derivative by_target = [](const Point& at) {
    return evaluate(Function::squared_error_grad, {at.gradient, at.b, at.a});
  };
  return reduced(pointwise(Function::squared_error, input, target, by_input, by_target), reduction);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  static const OperatorName name{"l1_loss"};
  const Composite scope{name, {input, target}};
  expect_same_shape(input, target);
  return reduced(abs(autocast_f32(input) - target), reduction);
}

Tensor binary_cross_entropy(const Tensor& probabilities, const Tensor& target,
                            Reduction reduction) {
  static const OperatorName name{"binary_cross_entropy"};
  const Composite scope{name, {probabilities, target}};
  expect_same_shape(probabilities, target);
  const Derivative by_input = [](const Point& at) {
    return evaluate(Function::bce_grad, {at.gradient, at.a, at.b});
  };
  const Derivative by_target = [](const Point& at) { return at.gradient * log((1 - at.a) / at.a); };
  return reduced(pointwise(Function::bce, probabilities, target, by_input, by_target), reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        Reduction reduction) {
  static const OperatorName name{"binary_cross_entropy_with_logits"};
  const Composite scope{name, {logits, target}};
  expect_same_shape(logits, target);
  const Derivative by_input = [](const Point& at) {
    return evaluate(Function::scaled_difference, {sigmoid(*at.a.tensor()), at.b, at.gradient});
  };
  const Derivative by_target = [](const Point& at) { return -at.gradient * at.a; };
  return reduced(pointwise(Function::bce_with_logits, logits, target, by_input, by_target),
                 reduction);
}

Tensor kl_div(const Tensor& log_probabilities, const Tensor& target, Reduction reduction) {
  static const OperatorName name{"kl_div"};
  const Composite scope{name, {log_probabilities, target}};
  expect_same_shape(log_probabilities, target);
  const Derivative by_input = [](const Point& at) { return -at.gradient * at.b; };
  const Derivative by_target = [](const Point& at) {
    return where(at.b == 0, 0, at.gradient * (log(*at.b.tensor()) + 1 - at.a));
  };
  return reduced(
      pointwise(Function::relative_entropy, log_probabilities, target, by_input, by_target),
      reduction);
}

Tensor gaussian_kl_div(const Tensor& mean, const Tensor& log_variance, Reduction reduction) {
  static const OperatorName name{"gaussian_kl_div"};
  const Composite scope{name, {mean, log_variance}};
  const Derivative by_mean = [](const Point& at) { return at.gradient * at.a; };
  const Derivative by_log_variance = [](const Point& at) {
    return at.gradient * (exp(*at.b.tensor()) - 1) / 2;
  };
  return reduced(
      pointwise(Function::gaussian_divergence, mean, log_variance, by_mean, by_log_variance),
      reduction);
}

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& target,
                const ClassLossOptions& options) {
  static const OperatorName name{"nll_loss"};
  const Composite scope{name, {log_probabilities, target}};
  return negative_likelihood(log_probabilities, class_dim(log_probabilities, target), target,
                             options);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const ClassLossOptions& options) {
  static const OperatorName name{"cross_entropy"};
  const Composite scope{name, {logits, target}};
  const int dim = class_dim(logits, target);
  return negative_likelihood(log_softmax(logits, dim), dim, target, options);
}

}  // namespace stepscope
