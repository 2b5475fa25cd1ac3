// The plug-in's exports.
#include <stepscope/probe.h>

#include "collector/cupti/tracer.h"

namespace stepscope::cupti {
namespace {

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

// For when the process has loaded a CUPTI since CUDA started without one.
STEPSCOPE_API void stepscope_cupti_look_again() { stepscope::cupti::Tracer::get().look_again(); }

// As in PlugIn, for the end of a block of Python.
STEPSCOPE_API void stepscope_cupti_flush() { stepscope::cupti::plug_in.flush(); }
STEPSCOPE_API void stepscope_cupti_pause() { stepscope::cupti::plug_in.pause(); }

// The driver calls this as it starts, before any context or graph exists. It always succeeds: the
// program runs whether or not it can be traced.
STEPSCOPE_API int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  stepscope::cupti::plug_in.start();
  return 1;
}
}
