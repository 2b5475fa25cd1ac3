// The ranges of record_function and of collectives. They need not nest, or end on their thread.
#pragma once

#include <ATen/record_function.h>
#include <stepscope/collectives.h>

#include <memory>
#include <string_view>

#include "thread.h"

namespace stepscope::bridge {

// What PyTorch keeps for us from the start of a range to its end.
class Context : public at::ObserverContext {
 public:
  virtual void end() = 0;
};

stepscope_site range_site(std::string_view name, Place place);

class Range final : public Context {
 public:
  Range(const at::RecordFunction& function, Thread& thread);
  Range(std::string_view name, Place place, Thread& thread);
  // Only before anything else begins.
  void label(const stepscope_collective& collective) const;
  void end() override;

 private:
  stepscope_range span_{};
  std::shared_ptr<EndedRanges> owner_;
};

// Closes those that other threads have ended.
void close_ended_ranges(Thread& thread);

}  // namespace stepscope::bridge
