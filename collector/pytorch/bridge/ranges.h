// The ranges of record_function and of collectives. They need not nest, or end on their thread.
#pragma once

#include <ATen/record_function.h>

#include <memory>

#include "thread.h"

namespace stepscope::bridge {

class Range final : public at::ObserverContext {
 public:
  Range(const at::RecordFunction& function, Thread& thread);
  void end();

 private:
  stepscope_range span_{};
  std::shared_ptr<EndedRanges> owner_;
};

// Closes those that other threads have ended.
void close_ended_ranges(Thread& thread);

}  // namespace stepscope::bridge
