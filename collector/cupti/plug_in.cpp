// The plug-in's exports, and its life in a process.
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <string>
#include <utility>

#include "collector/cupti/courier.h"
#include "collector/cupti/outlet.h"
#include "collector/probe/spool/gpu_plug_in.h"

namespace stepscope::cupti {
namespace {

// Never destroyed: CUPTI calls back until the very end of the process.
class Tracer {
 public:
  static Tracer& get() {
    static auto* const tracer = new Tracer;
    return *tracer;
  }

  void start() {
    if (!stepscope_is_recording() || is_switched_off()) return;
    change([&] {
      if (!enable()) {
        report_problem(problem_);
        return;
      }
      write({.kind = spool::GpuKind::started, .name = site_named(library_.path)},
            spool::VersionDetail{version_, driver_version(), runtime_version()});
      courier_.load()->wake();
    });
  }

  void flush(bool is_last) {
    if (Courier* courier = courier_; courier != nullptr && !is_forked())
      courier->collect_all(is_last);
  }

  // Before CUDA 13.1, graphs that were traced once get wrong ids when tracing is enabled again. So
  // under a graph it stays on, and the records between two recordings are thrown away.
  void pause() {
    change([&] {
      if (!is_enabled_ || stepscope_is_recording() || courier_.load()->has_seen_graph()) return;
      is_enabled_ = false;
      courier_.load()->rest();
      session_->disable();
    });
  }

  void hand_over(const char* cause) {
    change([&] {
      if (!problem_.empty()) return;
      problem_ = cause;
      if (session_ == nullptr) return;
      flush(true);
      report_problem(problem_);
      if (std::exchange(is_enabled_, false)) session_->disable();
      session_->release();
    });
  }

  Diagnosis diagnose() {
    change([&] { enable(); });
    pause();
    return {.library = library_.handle != nullptr ? library_.path.c_str() : nullptr,
            .version = version_,
            .problem = problem_.empty() ? nullptr : problem_.c_str()};
  }

 private:
  // A child has the parent's buffers and none of its threads, and must leave CUDA alone.
  bool is_forked() const { return pid_ != 0 && pid_ != getpid(); }

  // No lock: attaching to CUPTI may start the driver, which then calls InitializeInjection.
  template <class Change>
  void change(Change apply) noexcept {
    if (is_forked() || is_changing_.exchange(true)) return;
    try {
      apply();
    } catch (const std::exception& error) {
      report_problem(error.what());
    }
    is_changing_ = false;
  }

  // After one failure, CUPTI is left alone.
  bool enable() {
    if (is_enabled_ || !problem_.empty()) return is_enabled_;
    try {
      if (session_ == nullptr) attach();
      session_->enable();
      is_enabled_ = true;
    } catch (const std::exception& error) {
      problem_ = error.what();
    }
    return is_enabled_;
  }

  void attach() {
    library_ = open_cupti();
    const Api api = Api::load(library_);
    version_ = api.version;
    pid_ = getpid();
    session_ = &Session::attach(api, stepscope_private_tick_source());
    courier_ = new Courier{*session_};
    // Registered after those of CUPTI, so that it runs before them.
    std::atexit([] { get().flush(true); });
  }

  std::atomic<bool> is_changing_{false};
  std::atomic<pid_t> pid_{0};
  std::atomic<Courier*> courier_{nullptr};
  Library library_;
  std::uint32_t version_ = 0;
  Session* session_ = nullptr;
  bool is_enabled_ = false;
  std::string problem_;
};

constexpr PlugIn plug_in{.start = [] { Tracer::get().start(); },
                         .flush = [] { Tracer::get().flush(false); },
                         .pause = [] { Tracer::get().pause(); },
                         .diagnose = [] { return Tracer::get().diagnose(); }};

}  // namespace
}  // namespace stepscope::cupti

extern "C" {

STEPSCOPE_API const stepscope::cupti::PlugIn* stepscope_cupti_1() {
  return &stepscope::cupti::plug_in;
}

// Leaves CUPTI to another profiler, for good. `cause` is for the user.
STEPSCOPE_API void stepscope_cupti_hand_over(const char* cause) {
  stepscope::cupti::Tracer::get().hand_over(cause);
}

// The driver calls this as it starts, before any context or graph exists. It always succeeds: the
// program runs whether or not it can be traced.
STEPSCOPE_API int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  stepscope::cupti::plug_in.start();
  return 1;
}
}
