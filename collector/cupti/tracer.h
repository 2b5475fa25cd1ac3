#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <string>

#include "collector/cupti/flush_thread.h"
#include "collector/probe/spool/gpu_plug_in.h"

namespace stepscope::cupti {

// The plug-in's life in a process: it attaches to CUPTI once, and then traces only while detail is
// wanted. Tracing begins a step ahead of each window, so that the window shows the work that was
// still queued, and not the cost of waking. After one failure CUPTI is left alone.
//
// No method throws. It is never destroyed, since CUPTI calls back until the very end.
class Tracer {
 public:
  static Tracer& get();

  // These four are as in PlugIn.
  void start();
  void flush(bool is_last);
  void pause();
  Diagnosis diagnose();

  // Tries once more to start, if no CUPTI was found the first time.
  void look_again();
  // Leaves CUPTI to another profiler, for good.
  void hand_over(const char* cause);

 private:
  Tracer();

  // A child has the parent's buffers and none of its threads, and must leave CUDA alone.
  bool is_forked() const;
  // Returns false if another change is under way.
  template <class Change>
  bool change(Change apply) noexcept;

  void see_step();
  void see_exit();

  // These are called inside a change.
  void begin(bool may_wait_for_cupti);
  void attach();
  void follow_plan();
  bool may_rest();

  std::atomic<bool> is_changing_{false};
  std::atomic<pid_t> pid_{0};  // Of the process that has started CUDA.
  std::atomic<FlushThread*> flush_thread_{nullptr};
  Library library_;
  std::uint32_t version_ = 0;
  Session* session_ = nullptr;
  bool is_started_ = false;  // A later recording may leave the GPU untraced.
  bool is_enabled_ = false;
  std::string failed_search_;  // Not empty while an import may still bring a CUPTI.
  bool has_told_of_graphs_ = false;
  std::string problem_;
};

}  // namespace stepscope::cupti
