#pragma once

#include <memory>
#include <vector>

#include "engine/autograd/backward_hooks.h"
#include "engine/distributed/buckets.h"
#include "engine/distributed/communicator.h"

namespace stepscope::distributed {

// Averages the gradients of some parameters over the ranks, while the backward pass computes more.
class Reducer {
 public:
  // It does nothing while `is_syncing` is false.
  Reducer(Communicator& communicator, std::vector<NamedParameter> parameters,
          std::int64_t bucket_bytes, const bool& is_syncing);
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;
  ~Reducer() = default;

 private:
  struct Pass;

  void on_gradient(std::size_t parameter);
  std::shared_ptr<Pass> begin_pass();
  void send_next_bucket(Pass& pass);
  void finish(Pass& pass);
  void hand_back(const Bucket& bucket, const Tensor& averages, bool was_complete);
  void adopt_order_of(const Pass& pass);

  Communicator& communicator_;
  std::vector<NamedParameter> parameters_;
  std::int64_t bucket_bytes_;
  const bool& is_syncing_;
  std::vector<std::shared_ptr<const engine::GradientHook>> hooks_;

  // The order in which gradients are expected. It is the same on every rank.
  std::vector<std::int64_t> order_;
  // Which parameters were trainable when the order was last observed.
  std::vector<bool> trainable_in_order_;
  // The running backward pass owns it, so one that throws leaves nothing behind.
  std::weak_ptr<Pass> pass_;
};

}  // namespace stepscope::distributed
