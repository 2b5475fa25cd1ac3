#include <stepscope/autograd.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/update.hpp>
#include <stepscope/optim.hpp>
#include <stepscope/probe.hpp>

#include "engine/core/errors.h"

namespace stepscope::optim {
namespace {

void expect_limit(const char* operation, double limit) {
  if (limit >= 0) return;
  engine::fail(operation, "the limit must be 0 or more, but is {}", limit);
}

std::vector<Tensor> gradients_of(const std::vector<Tensor>& parameters) {
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : parameters) {
    if (parameter.grad().defined()) gradients.push_back(parameter.grad());
  }
  return gradients;
}

}  // namespace

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm) {
  expect_limit("clip_grad_norm_", max_norm);
  const std::vector<Tensor> gradients = gradients_of(parameters);
  if (gradients.empty()) return zeros({});

  STEPSCOPE_SCOPE("clip_grad_norm_");
  const NoGrad no_grad;
  Tensor norm = total_norm(gradients);
  // Scaling by one is cheaper than reading the norm on the host, which waits for the device.
  scale_(gradients, minimum(max_norm / (norm + 1e-6), 1));
  return norm;
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double limit) {
  expect_limit("clip_grad_value_", limit);
  STEPSCOPE_SCOPE("clip_grad_value_");
  const NoGrad no_grad;
  for (const Tensor& gradient : gradients_of(parameters)) clamp_(gradient, -limit, limit);
}

}  // namespace stepscope::optim
