// The optimizers' arithmetic on one element, written once for all back ends.
#pragma once

#include <stepscope/ops/update.hpp>

#include <cmath>

#include "engine/backend/host_device.h"

namespace stepscope::engine {

struct SgdFormula {
  explicit SgdFormula(const SgdUpdate& update)
      : learning_rate{static_cast<float>(update.learning_rate)},
        momentum{static_cast<float>(update.momentum)},
        gradient_share{static_cast<float>(1 - update.dampening)},
        weight_decay{static_cast<float>(update.weight_decay)},
        nesterov{update.nesterov},
        first_step{update.first_step} {}

  STEPSCOPE_HOST_DEVICE void operator()(float& parameter, float gradient) const {
    parameter -= learning_rate * (gradient + weight_decay * parameter);
  }

  STEPSCOPE_HOST_DEVICE void operator()(float& parameter, float& velocity, float gradient) const {
    gradient += weight_decay * parameter;
    velocity = first_step ? gradient : momentum * velocity + gradient_share * gradient;
    parameter -= learning_rate * (nesterov ? gradient + momentum * velocity : velocity);
  }

  float learning_rate;
  float momentum;
  float gradient_share;
  float weight_decay;
  bool nesterov;
  bool first_step;
};

struct AdamFormula {
  explicit AdamFormula(const AdamUpdate& update)
      : average_share{static_cast<float>(1 - update.beta1)},
        square_share{static_cast<float>(1 - update.beta2)},
        step_size{static_cast<float>(update.learning_rate / warmth(update.beta1, update.step))},
        root_correction{static_cast<float>(1 / std::sqrt(warmth(update.beta2, update.step)))},
        epsilon{static_cast<float>(update.epsilon)} {
    if (update.decoupled_weight_decay) {
      shrinkage = static_cast<float>(1 - update.learning_rate * update.weight_decay);
    } else {
      weight_decay = static_cast<float>(update.weight_decay);
    }
  }

  STEPSCOPE_HOST_DEVICE void operator()(float& parameter, float& average, float& square_average,
                                        float gradient) const {
    gradient += weight_decay * parameter;
    average += average_share * (gradient - average);
    square_average = (1 - square_share) * square_average + square_share * gradient * gradient;
    const float spread = std::sqrt(square_average) * root_correction + epsilon;
    parameter = shrinkage * parameter - step_size * average / spread;
  }

  // How much of a moving average that began at zero is made of real values.
  static double warmth(double beta, std::int64_t step) { return 1 - std::pow(beta, step); }

  float average_share;
  float square_share;
  float step_size;
  float root_correction;
  float epsilon;
  float weight_decay = 0;
  float shrinkage = 1;
};

}  // namespace stepscope::engine
