// Sees every collective, send and receive as it is asked for, with or without detail.
//
// Python, the functional collectives and DDP's reducer all reach a back end through the operators
// of the namespace c10d. Each gets a kernel for the key BackendSelect, which every call passes, in
// inference mode too, after modes and tensor subclasses have had their turn. Other operators pay
// nothing. Arguments are found by their names, so no header of c10d is needed.
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <string_view>

#include "callbacks.h"
#include "collective_call.h"
#include "collective_ranges.h"
#include "inputs.h"
#include "thread.h"

namespace stepscope::bridge {
namespace {

struct CollectiveKind {
  std::string_view word;  // In the operator's name.
  std::string_view name;
  stepscope_direction direction = STEPSCOPE_DIRECTION_ALL;
};

// The first that fits counts.
constexpr std::array<CollectiveKind, 12> collective_kinds{{
    {"allreduce", "all_reduce"},
    {"allgather", "all_gather"},
    {"alltoall", "all_to_all"},
    {"reduce_scatter", "reduce_scatter"},
    {"broadcast", "broadcast"},
    {"reduce", "reduce"},
    {"gather", "gather"},
    {"scatter", "scatter"},
    {"monitored_barrier", "monitored_barrier"},
    {"barrier", "barrier"},
    {"send", "send", STEPSCOPE_DIRECTION_SEND},
    {"recv", "recv", STEPSCOPE_DIRECTION_RECEIVE},
}};

std::atomic<bool> collectives_are_off{false};

std::optional<std::size_t> find_argument(const c10::FunctionSchema& schema,
                                         std::initializer_list<std::string_view> prefixes) {
  for (std::size_t at = 0; at < schema.arguments().size(); ++at) {
    for (const std::string_view prefix : prefixes) {
      if (schema.arguments()[at].name().rfind(prefix, 0) == 0) return at;
    }
  }
  return std::nullopt;
}

// Of a tensor, or of lists of them. The first tensor gives the dtype.
std::int64_t count_elements(const c10::IValue& value, stepscope_dtype& dtype) {
  std::int64_t count = 0;
  if (value.isList()) {
    for (const c10::IValue& member : value.toListRef()) count += count_elements(member, dtype);
  } else if (value.isTensor() && has_plain_sizes(value.toTensor())) {
    if (dtype == STEPSCOPE_DTYPE_UNKNOWN) dtype = dtype_of(value.toTensor().scalar_type());
    count = value.toTensor().numel();
  }
  return count;
}

// A call that blocks in its operator is a collective of the calling thread.
class BlockingSpan {
 public:
  explicit BlockingSpan(CollectiveCall& call, std::string_view name) {
    call.has_own_span = true;
    span_ = stepscope_begin_loose(stepscope_site_of(STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_COLLECTIVE,
                                                    name.data(), name.size(), call.place.file,
                                                    call.place.line));
    if (span_.site != 0) stepscope_label_collective(&call.facts);
  }
  BlockingSpan(const BlockingSpan&) = delete;
  BlockingSpan& operator=(const BlockingSpan&) = delete;
  ~BlockingSpan() { stepscope_end_loose(span_); }

 private:
  stepscope_range span_{};
};

class CollectiveKernel final : public c10::OperatorKernel {
 public:
  CollectiveKernel(const c10::FunctionSchema& schema, const CollectiveKind& kind, std::size_t group)
      : kind_{kind},
        argument_count_{schema.arguments().size()},
        group_{group},
        peer_{find_argument(schema, {"dst", "src"})},
        is_blocking_{schema.returns().empty()} {
    if (kind.name.find("barrier") != std::string_view::npos) return;  // Its tensor is a dummy.
    input_ = find_argument(schema, {"input", "tensor"});
    output_ = find_argument(schema, {"output", "tensor"});
  }

  void operator()(const c10::OperatorHandle& handle, c10::DispatchKeySet keys,
                  torch::jit::Stack* stack) {
    constexpr c10::DispatchKeySet later_keys{c10::DispatchKeySet::FULL_AFTER,
                                             c10::DispatchKey::BackendSelect};
    const std::shared_ptr<CollectiveCall> call = issue(keys, *stack);
    if (call == nullptr) {
      handle.redispatchBoxed(keys & later_keys, stack);
      return;
    }
    const c10::DebugInfoGuard guard{CollectiveCall::slot(), call};
    std::optional<BlockingSpan> span;
    if (is_blocking_) span.emplace(*call, kind_.name);
    handle.redispatchBoxed(keys & later_keys, stack);
    if (!is_blocking_) see_return(call);
  }

 private:
  // Null for a call that is not recorded.
  std::shared_ptr<CollectiveCall> issue(c10::DispatchKeySet keys,
                                        const torch::jit::Stack& stack) const {
    // The compiler calls collectives on tensors that hold no data.
    if (!stepscope_is_recording() || collectives_are_off.load(std::memory_order_relaxed) ||
        keys.has_backend(c10::BackendComponent::MetaBit))
      return nullptr;
    try {
      return describe_and_log(keys, torch::jit::last(stack, argument_count_));
    } catch (const std::exception& error) {
      if (!collectives_are_off.exchange(true)) report_failure("collectives", error);
      return nullptr;
    }
  }

  std::shared_ptr<CollectiveCall> describe_and_log(c10::DispatchKeySet keys,
                                                   c10::ArrayRef<c10::IValue> arguments) const {
    auto group = Group::find(arguments[group_].toObjectRef().getSlot(0).toCapsule().get());
    if (group == nullptr) return nullptr;
    auto call = std::make_shared<CollectiveCall>();
    call->group = std::move(group);
    call->place = place_of_collective();
    stepscope_collective& facts = call->facts;
    facts.site = stepscope_site_of(STEPSCOPE_KIND_MARK, STEPSCOPE_ROLE_NONE, kind_.name.data(),
                                   kind_.name.size(), call->place.file, call->place.line);
    facts.direction = kind_.direction;
    if (input_) facts.input_elements = count_elements(arguments[*input_], facts.dtype);
    if (output_) facts.output_elements = count_elements(arguments[*output_], facts.dtype);
    call->group->number(facts, peer_ ? arguments[*peer_].toInt() : -1);
    if (call->is_pair()) call->issued = stepscope_start_range(facts.site);
    call->is_queued =
        call->group->tells_progress() && keys.highestBackendKey() == c10::BackendComponent::CPUBit;
    stepscope_log_collective(
        &facts, call->is_queued ? STEPSCOPE_PROGRESS_QUEUED : STEPSCOPE_PROGRESS_UNKNOWN);
    return call;
  }

  // Autograd's own threads have none of the user's lines, and work for the call of `backward`.
  static Place place_of_collective() {
    const Place place = Thread::current().callers.find_place(innermost_frame());
    return place.file != nullptr ? place : place_of_backward_pass();
  }

  CollectiveKind kind_;
  std::size_t argument_count_;
  std::size_t group_;
  std::optional<std::size_t> peer_;
  std::optional<std::size_t> input_;
  std::optional<std::size_t> output_;
  bool is_blocking_;
};

int add_collective_kernels() {
  // It is never destroyed, since collectives are called until the very end.
  static auto* const library = new torch::Library{
      torch::Library::IMPL, "c10d", c10::DispatchKey::BackendSelect, __FILE__, __LINE__};
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  int count = 0;
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (name.name.rfind("c10d::", 0) != 0) continue;
    const auto handle = dispatcher.findSchema(name);
    const auto group = handle ? find_argument(handle->schema(), {"process_group"}) : std::nullopt;
    const auto* const kind = std::find_if(
        collective_kinds.begin(), collective_kinds.end(),
        [&](const CollectiveKind& each) { return name.name.find(each.word) != std::string::npos; });
    if (!group || kind == collective_kinds.end()) continue;
    TORCH_CHECK(!handle->hasKernelForDispatchKey(c10::DispatchKey::BackendSelect),
                "another library intercepts ", name.name);
    library->impl(c10::toString(name).c_str(),
                  torch::CppFunction::makeFromBoxedFunctor(
                      std::make_unique<CollectiveKernel>(handle->schema(), *kind, *group)));
    ++count;
  }
  return count;
}

}  // namespace

extern "C" STEPSCOPE_API void stepscope_bridge_watch_collectives() {
  keep_callback_for_ranges();
  try {
    TORCH_CHECK(add_collective_kernels() > 0, "this PyTorch has no operators for them");
  } catch (const std::exception& error) {
    collectives_are_off = true;
    report_failure("collectives", error);
  }
}

}  // namespace stepscope::bridge
