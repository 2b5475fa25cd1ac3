#include <stepscope/autograd.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/grad_scaler.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/reduction.hpp>
#include <stepscope/probe.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "engine/core/errors.h"

namespace stepscope {
namespace {

using engine::fail;

// Both it and its inverse must fit in f32.
bool is_usable_scale(double scale) {
  return scale >= std::numeric_limits<float>::min() && scale <= std::numeric_limits<float>::max();
}

GradScalerOptions checked(const GradScalerOptions& options) {
  const auto expect = [](bool holds, const char* rule, double value) {
    if (!holds) fail("GradScaler", "{}, but is {}", rule, value);
  };
  expect(is_usable_scale(options.init_scale), "init_scale must be positive and fit in f32",
         options.init_scale);
  expect(options.growth_factor > 1, "growth_factor must be above 1", options.growth_factor);
  expect(options.backoff_factor > 0 && options.backoff_factor < 1,
         "backoff_factor must be in (0, 1)", options.backoff_factor);
  expect(options.growth_interval > 0, "growth_interval must be 1 or more", options.growth_interval);
  return options;
}

const Tensor& number_in(const StateDict& state, const std::string& name) {
  const auto found = state.find(name);
  if (found == state.end() || found->second.numel() != 1) {
    fail("load_state_dict", "the state has no number '{}'", name);
  }
  return found->second;
}

}  // namespace

GradScaler::GradScaler(const GradScalerOptions& options)
    : options_{checked(options)}, scale_{static_cast<float>(options.init_scale)} {}

Tensor GradScaler::scale(const Tensor& loss) const {
  if (!options_.enabled) return loss;
  expect_device("GradScaler::scale", "the loss", loss);
  return to(loss, DType::f32) * scale_;
}

void GradScaler::unscale_(optim::Optimizer& optimizer) {
  constexpr const char* operation = "GradScaler::unscale_";
  if (!options_.enabled) return;
  if (unscaled_.contains(&optimizer)) {
    fail(operation, "these gradients are unscaled already; call update first");
  }
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : optimizer.parameters()) {
    if (!parameter.grad().defined()) continue;
    expect_device(operation, "a gradient", parameter);
    if (parameter.dtype() == DType::f16) {
      fail(operation, "the gradient f16{} would vanish; keep parameters in f32 and use Autocast",
           parameter.shape());
    }
    gradients.push_back(parameter.grad());
  }

  STEPSCOPE_SCOPE("GradScaler.unscale_");
  const NoGrad no_grad;
  const Tensor checksum = zeros({}, {.device = options_.device});
  for (const Tensor& gradient : gradients) {
    gradient *= 1 / scale_;
    checksum += sum(gradient);
  }
  unscaled_[&optimizer] = {.checksum = checksum};
}

bool GradScaler::step(optim::Optimizer& optimizer, std::source_location where) {
  if (options_.enabled) {
    if (!unscaled_.contains(&optimizer)) unscale_(optimizer);
    Unscaled& unscaled = unscaled_.at(&optimizer);
    if (std::exchange(unscaled.has_stepped, true)) {
      fail("GradScaler::step", "this optimizer has had its step; call update first");
    }
    counter("grad_scaler.scale", scale_);
    if (!unscaled.is_finite()) {
      optimizer.skip_step(where);
      return false;
    }
  }
  optimizer.step(where);
  return true;
}

void GradScaler::update() {
  if (!options_.enabled) return;
  if (unscaled_.empty()) fail("GradScaler::update", "there has been no step since the last update");
  grow_or_back_off(
      !std::ranges::all_of(unscaled_, [](const auto& entry) { return entry.second.is_finite(); }));
  unscaled_.clear();
}

void GradScaler::grow_or_back_off(bool overflowed) {
  if (!overflowed && ++good_updates_ < options_.growth_interval) return;
  good_updates_ = 0;
  const double wanted = scale_ * (overflowed ? options_.backoff_factor : options_.growth_factor);
  if (is_usable_scale(wanted)) scale_ = static_cast<float>(wanted);
}

StateDict GradScaler::state_dict() const {
  return {{"scale", full({}, scale_)},
          {"growth_tracker", full({}, good_updates_, {.dtype = DType::i64})}};
}

void GradScaler::load_state_dict(const StateDict& state) {
  const auto scale = number_in(state, "scale").item<float>();
  const auto good_updates = number_in(state, "growth_tracker").item<std::int64_t>();
  if (!is_usable_scale(scale) || good_updates < 0) {
    fail("load_state_dict", "a scaler cannot have the scale {} after {} good updates", scale,
         good_updates);
  }
  scale_ = scale;
  good_updates_ = std::min(good_updates, options_.growth_interval - 1);
}

bool GradScaler::Unscaled::is_finite() const { return std::isfinite(checksum.item()); }

void GradScaler::expect_device(const char* operation, const char* what,
                               const Tensor& tensor) const {
  if (tensor.device() == options_.device) return;
  fail(operation, "{} is on {}, but the scaler is for {}", what, tensor.device(), options_.device);
}

}  // namespace stepscope
