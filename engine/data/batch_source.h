#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "engine/data/sampler.h"
#include "engine/data/worker_pool.h"

namespace stepscope::data {

// The batches of one loop.
class BatchSource {
 public:
  BatchSource(std::shared_ptr<LoaderState> loader, std::int64_t count);

  bool is_used_up() const { return delivered_ == count_; }
  Batch next();

 private:
  MadeBatch wait_for_next();
  void keep_workers_ahead();

  std::shared_ptr<LoaderState> loader_;
  Sampler sampler_;
  std::optional<WorkerPool> workers_;
  std::int64_t count_;
  std::int64_t submitted_ = 0;
  std::int64_t delivered_ = 0;
  std::int64_t latest_epoch_ = -1;
};

}  // namespace stepscope::data
