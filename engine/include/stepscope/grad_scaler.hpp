#pragma once

#include <stepscope/optim/optimizer.hpp>

#include <cstdint>
#include <map>
#include <source_location>

namespace stepscope {

struct GradScalerOptions {
  double init_scale = 65536;
  double growth_factor = 2;
  double backoff_factor = 0.5;
  // The scale grows after this many updates in a row without an overflow.
  std::int64_t growth_interval = 2000;
  // If false, the loss stays as it is and every step is taken, so one loop serves all precisions.
  bool enabled = true;
  // Where the loss and the gradients must be.
  Device device{};
};

// Multiplies the loss, so that small gradients do not vanish in f16, by as much as overflows none:
//
//   scaler.scale(loss).backward();
//   scaler.step(adam);
//   scaler.update();
class GradScaler {
 public:
  explicit GradScaler(const GradScalerOptions& options = {});

  Tensor scale(const Tensor& loss) const;
  // Gives the gradients their true size. Call it only to see or clip them before `step`.
  void unscale_(optim::Optimizer& optimizer);
  // Steps the optimizer if all its gradients are finite, and returns whether they were. The trace
  // counts a step either way.
  bool step(optim::Optimizer& optimizer,
            std::source_location where = std::source_location::current());
  // Adapts the scale. Call it once, after every optimizer's step.
  void update();

  double get_scale() const { return options_.enabled ? scale_ : 1; }

  // "scale" and "growth_tracker". If loading throws, nothing has changed.
  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 private:
  struct Unscaled {
    Tensor checksum;  // Finite only if every gradient is.
    bool has_stepped = false;

    bool is_finite() const;
  };

  void expect_device(const char* operation, const char* what, const Tensor& tensor) const;
  void grow_or_back_off(bool overflowed);

  GradScalerOptions options_;
  float scale_;
  std::int64_t good_updates_ = 0;
  std::map<const optim::Optimizer*, Unscaled> unscaled_;  // Since the last update.
};

}  // namespace stepscope
