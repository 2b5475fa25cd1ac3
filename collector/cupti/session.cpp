#include "collector/cupti/session.h"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <pthread.h>

#include <limits>

namespace stepscope::cupti {
namespace {

constexpr std::size_t most_waiting_buffers = 256;

// CUPTI's callbacks carry no pointer of ours.
Session* session = nullptr;

// Frameworks make these around every launch, and they say nothing.
constexpr CUpti_CallbackId noisy_runtime_calls[]{
    CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020, CUPTI_RUNTIME_TRACE_CBID_cudaSetDevice_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020};
constexpr CUpti_CallbackId noisy_driver_calls[]{CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent,
                                                CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxGetState,
                                                CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute};

}  // namespace

// Refusing a buffer can crash a CUPTI before 12.9.
Session::Session(const Api& api, spool::TickSource tick_source)
    : api_{api},
      tick_source_{tick_source},
      pool_{api.version >= cupti_12_9 ? most_waiting_buffers
                                      : std::numeric_limits<std::size_t>::max()} {}

// Each of these settings must be made before any kind is enabled.
Session& Session::attach(const Api& api, spool::TickSource tick_source) {
  auto* const subscriber = api.become_subscriber();
  session = new Session{api, tick_source};
  session->subscriber_ = subscriber;
  const auto unlock = [] { session->pool_.mutex().unlock(); };
  pthread_atfork([] { session->pool_.mutex().lock(); }, unlock, unlock);
  api.check(api.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM), "cuptiSetThreadIdType");
  session->choose_clock();
  session->register_buffers();
  return *session;
}

void Session::choose_clock() {
  const auto read_ticks = []() -> std::uint64_t {
    return spool::read_ticks(session->tick_source_);
  };
  if (api_.register_clock == nullptr || api_.register_clock(read_ticks) != CUPTI_SUCCESS) {
    first_reading_ = read_both_clocks();
  }
}

void Session::promise_zeroed_buffers(bool are_zeroed) const {
  std::uint8_t is_zeroed = are_zeroed ? 1 : 0;
  std::size_t size = sizeof is_zeroed;
  api_.check(api_.set_attribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &is_zeroed),
             "cuptiActivitySetAttribute");
}

void Session::register_buffers() const {
  promise_zeroed_buffers(true);
  const auto request = [](std::uint8_t** buffer, std::size_t* bytes, std::size_t* most_records) {
    *buffer = session->pool_.lend();
    *bytes = *buffer != nullptr ? BufferPool::buffer_bytes : 0;
    *most_records = 0;
  };
  const auto complete = [](CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t,
                           std::size_t valid_bytes) {
    session->pool_.take_back(buffer, valid_bytes);
  };
  api_.check(api_.register_callbacks(request, complete), "cuptiActivityRegisterCallbacks");
}

void Session::enable() const {
  for (const auto* kind = traced_kinds.begin(); kind != traced_kinds.end(); ++kind) {
    const CUptiResult result = api_.enable(*kind);
    if (result == CUPTI_SUCCESS) continue;
    // Nobody would collect the records of the kinds that did work. The first error is the one to
    // tell.
    for (const CUpti_ActivityKind enabled : std::span{traced_kinds.begin(), kind})
      api_.disable(enabled);
    api_.check(result, "cuptiActivityEnable");
  }
  // Now, since enabling a kind resets its filter. A refusal only makes the trace longer.
  if (api_.enable_runtime_call == nullptr || api_.enable_driver_call == nullptr) return;
  for (const CUpti_CallbackId call : noisy_runtime_calls) api_.enable_runtime_call(call, 0);
  for (const CUpti_CallbackId call : noisy_driver_calls) api_.enable_driver_call(call, 0);
}

void Session::disable() const {
  for (const CUpti_ActivityKind kind : traced_kinds) {
    api_.check(api_.disable(kind), "cuptiActivityDisable");
  }
}

// A clock cannot be taken back. PyTorch's profiler registers its own over ours.
void Session::release() const {
  promise_zeroed_buffers(false);
  api_.check(api_.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT),
             "cuptiSetThreadIdType");
  api_.check(api_.unsubscribe(subscriber_), "cuptiUnsubscribe");
}

// Keeps the tightest of a few tries, since the thread can be interrupted between two readings.
TimeMap Session::read_both_clocks() const {
  TimeMap best;
  auto best_gap = std::numeric_limits<std::uint64_t>::max();
  for (int attempt = 0; attempt < 5; ++attempt) {
    std::uint64_t time = 0;
    const std::uint64_t before = spool::read_ticks(tick_source_);
    api_.check(api_.timestamp(&time), "cuptiGetTimestamp");
    const std::uint64_t gap = spool::read_ticks(tick_source_) - before;
    if (gap >= best_gap) continue;
    best_gap = gap;
    best = {.cupti_time = time, .ticks = before + gap / 2};
  }
  return best;
}

TimeMap Session::time_map() const {
  if (!first_reading_) return {};
  TimeMap now = read_both_clocks();
  if (now.cupti_time > first_reading_->cupti_time) {
    now.ticks_per_unit = static_cast<double>(now.ticks - first_reading_->ticks) /
                         static_cast<double>(now.cupti_time - first_reading_->cupti_time);
  }
  return now;
}

}  // namespace stepscope::cupti
