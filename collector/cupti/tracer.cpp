#include "collector/cupti/tracer.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <thread>
#include <utility>

#include "collector/cupti/spool_output.h"

namespace stepscope::cupti {

Tracer& Tracer::get() {
  static auto* const tracer = new Tracer;
  return *tracer;
}

Tracer::Tracer() {
  stepscope_private_watch_steps([] { get().see_step(); });
}

bool Tracer::is_forked() const { return pid_ != 0 && pid_ != getpid(); }

// No lock: attaching to CUPTI may start the driver, which then calls InitializeInjection.
template <class Change>
bool Tracer::change(Change apply) noexcept {
  if (is_forked()) return true;
  if (is_changing_.exchange(true)) return false;
  try {
    apply();
  } catch (const std::exception& error) {
    problem_ = error.what();
    report_problem(problem_);
  }
  is_changing_ = false;
  return true;
}

void Tracer::start() {
  if (!stepscope_is_recording() || is_switched_off()) return;
  change([&] {
    is_started_ = true;
    begin(is_python());
  });
}

void Tracer::look_again() {
  change([&] {
    if (is_started_ && !failed_search_.empty()) begin(true);
  });
}

// The search for CUPTI ends at the first step, or at the exit of a program without steps.
void Tracer::see_step() {
  change([&] {
    if (!is_started_) return;
    if (!failed_search_.empty()) begin(false);
    if (session_ == nullptr) return;
    flush_thread_.load()->see_step();
    follow_plan();
  });
}

void Tracer::see_exit() {
  change([&] {
    if (!failed_search_.empty()) report_problem(failed_search_);
  });
}

void Tracer::begin(bool may_wait_for_cupti) {
  const bool has_waited = !std::exchange(failed_search_, {}).empty();
  if (!problem_.empty()) {
    report_problem(problem_);
    return;
  }
  try {
    if (session_ == nullptr) attach();
  } catch (const NoCupti& error) {
    if (!may_wait_for_cupti) throw;
    failed_search_ = error.what();
    if (!has_waited) std::atexit([] { get().see_exit(); });
    return;
  }
  follow_plan();
  write({.kind = spool::GpuKind::started, .name = site_named(library_.path)},
        spool::VersionDetail{version_, driver_version(), runtime_version()});
  flush_thread_.load()->wake();
}

void Tracer::attach() {
  pid_ = getpid();
  library_ = open_cupti();
  require_driver_for(library_);
  const Api api = Api::load(library_);
  version_ = api.version;
  Session& session = Session::attach(api, stepscope_private_tick_source(),
                                     [] { get().change([] { get().follow_plan(); }); });
  flush_thread_ = new FlushThread{session};
  session_ = &session;
  // Registered after those of CUPTI, so that it runs before them.
  std::atexit([] { get().flush(true); });
}

// A step may end inside a graph's capture, which a change of CUPTI's could spoil.
void Tracer::follow_plan() {
  if (session_ == nullptr || !problem_.empty() || session_->graphs().is_capturing()) return;
  const bool is_wanted =
      is_started_ && stepscope_is_recording() && stepscope_private_expects_detail();
  if (is_wanted == is_enabled_ || (!is_wanted && !may_rest())) return;
  is_wanted ? session_->enable() : session_->disable();
  is_enabled_ = is_wanted;
}

// Before 13.1 Update 1, graphs that were traced once get wrong ids when tracing is enabled again.
// So it stays on, and the records between two windows or recordings are thrown away.
bool Tracer::may_rest() {
  if (!session_->sees_graphs()) return false;
  const bool has_graph = session_->graphs().has_graph() || flush_thread_.load()->has_seen_graph();
  if (!has_graph || version_ >= cupti_13_1_1) return true;
  if (stepscope_is_recording() && !std::exchange(has_told_of_graphs_, true)) {
    std::fputs(
        "stepscope: CUPTI stays on between windows, at a cost that no budget counts: before "
        "CUDA 13.1 Update 1 it cannot rest once it has traced a CUDA graph\n",
        stderr);
  }
  return false;
}

void Tracer::flush(bool is_last) {
  if (FlushThread* flush_thread = flush_thread_; flush_thread != nullptr && !is_forked())
    flush_thread->collect_all(is_last);
}

void Tracer::pause() {
  change([&] {
    if (!stepscope_is_recording()) is_started_ = false;
    follow_plan();
    if (session_ != nullptr && !is_enabled_ && !stepscope_is_recording())
      flush_thread_.load()->rest();
  });
}

void Tracer::hand_over(const char* cause) {
  const auto leave = [&] {
    if (!problem_.empty()) return;
    problem_ = cause;
    if (session_ == nullptr) return;
    is_enabled_ = false;
    session_->disable();
    flush(true);
    report_problem(problem_);
    session_->release();
  };
  while (!change(leave)) std::this_thread::yield();
}

Diagnosis Tracer::diagnose() {
  change([&] {
    if (!problem_.empty() || is_enabled_) return;
    if (session_ == nullptr) attach();
    session_->enable();
    session_->disable();
  });
  return {.library = library_.handle != nullptr ? library_.path.c_str() : nullptr,
          .version = version_,
          .problem = problem_.empty() ? nullptr : problem_.c_str()};
}

}  // namespace stepscope::cupti
