// Turns the callbacks that torch.profiler is built on into spans. They come from every thread.
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <atomic>
#include <string_view>

#include "callbacks.h"
#include "categories.h"
#include "origins.h"
#include "padding.h"
#include "ranges.h"
#include "shared.h"
#include "storages.h"

#ifndef STEPSCOPE_WITHOUT_COLLECTIVES
#include "collective_ranges.h"
#endif

namespace stepscope::bridge {
namespace {

constexpr std::string_view node_wrapper_prefix = "autograd::engine::evaluate_function";
constexpr std::string_view gradient_node_name = "torch::autograd::AccumulateGrad";

std::atomic<bool> operators_are_off{false};

// Each of these three ends by opening the span, so that one which throws leaves none open.

void open_node_wrapper(std::string_view name, Call& call, Thread& thread) {
  call.number = next_call_number();
  call.category = STEPSCOPE_CATEGORY_AUTOGRAD_DETAIL;
  call.is_in_backward = call.awaits_node = true;
  stepscope_begin(thread.sites.find(STEPSCOPE_KIND_BACKWARD, name));
}

void open_node(const at::RecordFunction& function, std::string_view name, Call* outer, Call& call,
               Thread& thread) {
  stepscope_origin forward{};
  if (name == gradient_node_name) {
    call.category = STEPSCOPE_CATEGORY_GRADIENT;
  } else {
    forward = Shared<Origins>{}->find({function.forwardThreadId(), function.seqNr()});
    if (outer != nullptr && outer->awaits_node) {
      stepscope_tie_to_forward(&forward);
      outer->module = forward.module;
    }
  }
  if (outer != nullptr) outer->awaits_node = false;
  describe_inputs(name, function.inputs(), thread);
  stepscope_operator description{thread.sites.find(STEPSCOPE_KIND_BACKWARD, name),
                                 static_cast<std::uint32_t>(thread.inputs.size()),
                                 thread.inputs.data(), -1, -1};
  description.forward = &forward;
  call.module = forward.module;
  stepscope_begin_operator(&description);
}

void open_operator(const at::RecordFunction& function, std::string_view name, const Call* outer,
                   Call& call, Thread& thread) {
  const Inputs inputs = function.inputs();
  Caller caller;
  if (outer == nullptr || outer->frame != call.frame) {
    caller = thread.callers.find(call.frame);
    call.number = next_call_number();
    call.category = categorize_call(inputs, caller.module != 0, thread.activity, outer);
    // A thread without Python is a library's, such as that on which gloo gathers.
    if (call.frame == nullptr && call.category == STEPSCOPE_CATEGORY_UNKNOWN && reads_frames())
      call.category = STEPSCOPE_CATEGORY_TEMPORARY;
    if (caller.module == 0 && thread.activity == Activity::none) learn_averages(name, inputs);
    check_next_foreign_storage();
    if (thread.activity == Activity::none) count_padding_of_operator(name, inputs);
  } else if (call.category == STEPSCOPE_CATEGORY_GRADIENT && name == "aten::detach") {
    // A parameter without a gradient takes the incoming one over.
    learn_inputs(inputs, STEPSCOPE_CATEGORY_GRADIENT);
  }
  describe_inputs(name, inputs, thread);
  stepscope_operator description{thread.sites.find(STEPSCOPE_KIND_OPERATOR, name, caller.place),
                                 static_cast<std::uint32_t>(thread.inputs.size()),
                                 thread.inputs.data(), -1, -1};
  description.module = caller.module;
  const bool adds_to_graph =
      function.seqNr() >= 0 && c10::GradMode::is_enabled() && needs_gradient(inputs);
  // An operator takes the sequence of its origin. With none, the trace shows that it made no node.
  stepscope_origin outside_graph{};
  outside_graph.module = caller.module != 0 || outer == nullptr ? caller.module : outer->module;
  if (!adds_to_graph) description.forward = &outside_graph;
  const stepscope_origin origin = stepscope_begin_operator(&description);
  call.module = origin.module;
  if (adds_to_graph)
    Shared<Origins>{}->remember({at::RecordFunction::currentThreadId(), function.seqNr()}, origin);
}

void open_call(const at::RecordFunction& function, Thread& thread) {
  if (thread.calls.size() == thread.calls.capacity())
    thread.calls.reserve(2 * thread.calls.size() + 64);
  Call* outer = thread.calls.empty() ? nullptr : &thread.calls.back();
  Call call = outer != nullptr ? *outer : Call{};
  call.identity = &function;
  call.frame = innermost_frame();
  call.awaits_node = false;
  const std::string_view name = function.name();
  if (function.scope() == at::RecordScope::BACKWARD_FUNCTION) {
    open_node(function, name, outer, call, thread);
  } else if (name.substr(0, node_wrapper_prefix.size()) == node_wrapper_prefix) {
    open_node_wrapper(name, call, thread);
  } else {
    open_operator(function, name, outer, call, thread);
  }
  thread.calls.push_back(call);
}

std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction& function) {
  if (!stepscope_is_recording() || operators_are_off.load(std::memory_order_relaxed))
    return nullptr;
  try {
    Thread& thread = Thread::current();
    // The compiler runs operators on tensors that hold no data.
    if (thread.activity == Activity::compiling) return nullptr;
    close_ended_ranges(thread);
#ifndef STEPSCOPE_WITHOUT_COLLECTIVES
    if (function.isAsync()) {
      if (auto range = begin_collective_range(function, thread)) return range;
    }
#endif
    if (function.scope() == at::RecordScope::USER_SCOPE || function.isAsync()) {
      // One from C++ is announced by nothing, but shows in the first steps.
      if (is_any_thread_differentiating()) keep_callback_for_ranges();
      return std::make_unique<Range>(function, thread);
    }
    open_call(function, thread);
  } catch (const std::exception& error) {
    if (!operators_are_off.exchange(true)) report_failure("operators", error);
  }
  return nullptr;
}

void on_end(const at::RecordFunction& function, at::ObserverContext* range) {
  if (range != nullptr) {
    static_cast<Context*>(range)->end();
    return;
  }
  Thread* thread = Thread::existing();
  if (thread == nullptr) return;
  std::vector<Call>& calls = thread->calls;
  const auto it = std::find_if(calls.rbegin(), calls.rend(),
                               [&](const Call& call) { return call.identity == &function; });
  if (it == calls.rend()) return;
  for (auto count = it - calls.rbegin() + 1; count > 0; --count) {
    calls.pop_back();
    stepscope_end();
  }
}

}  // namespace

extern "C" STEPSCOPE_API void stepscope_bridge_watch_operators() {
  Shared<Origins>::make();  // Made now, so that no callback fails for lack of its memory.
  add_callbacks(at::RecordFunctionCallback{on_start, on_end}.needsInputs(true));
  watch_ranges_ahead();
}

}  // namespace stepscope::bridge
