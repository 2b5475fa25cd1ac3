#pragma once

#include <cstdint>
#include <optional>

#include "collector/cupti/activity_decoder.h"
#include "collector/cupti/api.h"
#include "collector/cupti/buffer_pool.h"
#include "collector/probe/spool/clock.h"

namespace stepscope::cupti {

// Our attachment to CUPTI. A process has one, and for good: cuptiFinalize stalls every thread and
// can crash a program that has CUDA graphs. Every method throws std::runtime_error if CUPTI fails.
class Session {
 public:
  // Takes CUPTI, and traces nothing yet.
  static Session& attach(const Api& api, spool::TickSource tick_source);

  void enable() const;
  void disable() const;
  // Puts back the settings that another profiler would not expect, and lets it subscribe.
  void release() const;

  // Right for the records that have arrived by now.
  TimeMap time_map() const;

  const Api& api() const { return api_; }
  BufferPool& pool() { return pool_; }

 private:
  Session(const Api& api, spool::TickSource tick_source);

  void choose_clock();
  void promise_zeroed_buffers(bool are_zeroed) const;
  void register_buffers() const;
  TimeMap read_both_clocks() const;

  Api api_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  spool::TickSource tick_source_;
  BufferPool pool_;
  std::optional<TimeMap> first_reading_;  // Only if CUPTI keeps a clock of its own.
};

}  // namespace stepscope::cupti
