// Hears of each range of record_function before PyTorch looks for callbacks, by a kernel for the
// key BackendSelect, as collectives.cpp does.
#include "callbacks.h"

#ifdef STEPSCOPE_WITHOUT_COLLECTIVES

void stepscope::bridge::watch_ranges_ahead() {}

#else

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "thread.h"

namespace stepscope::bridge {
namespace {

void announce_range(const c10::OperatorHandle& handle, c10::DispatchKeySet keys,
                    torch::jit::Stack* stack) {
  constexpr c10::DispatchKeySet later_keys{c10::DispatchKeySet::FULL_AFTER,
                                           c10::DispatchKey::BackendSelect};
  // The compiler's own ranges are not recorded.
  if (is_any_thread_differentiating() && Thread::current().activity != Activity::compiling)
    keep_callback_for_ranges();
  handle.redispatchBoxed(keys & later_keys, stack);
}

}  // namespace

void watch_ranges_ahead() {
  const char* const name = "profiler::_record_function_enter_new";
  const auto handle = c10::Dispatcher::singleton().findSchema({name, ""});
  if (!handle || handle->hasKernelForDispatchKey(c10::DispatchKey::BackendSelect)) return;
  // It is never destroyed, since ranges begin until the very end.
  static auto* const library = new torch::Library{
      torch::Library::IMPL, "profiler", c10::DispatchKey::BackendSelect, __FILE__, __LINE__};
  library->impl(name, torch::CppFunction::makeFromBoxedFunction<announce_range>());
  allow_passes_without_callbacks();
}

}  // namespace stepscope::bridge

#endif
