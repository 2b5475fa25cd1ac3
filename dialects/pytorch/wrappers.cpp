#include "dialects/pytorch/wrappers.h"

#include <array>
#include <string>

#include "base/text.h"
#include "dialects/arguments.h"
#include "dialects/gpu/patterns.h"

namespace stepscope::inline dialects::pytorch {
namespace {

using trace::Wrapper;

// The first match wins.
constexpr auto signs_by_prefix = std::to_array<std::pair<std::string_view, WrapperSign>>({
    {"c10d::monitored_barrier", {}},
    {"c10d::", {.duty = Duty::asks}},
    {"_c10d_functional", {.duty = Duty::passes_on}},
    {"c10d_functional::", {.duty = Duty::passes_on}},
    {"record_param_comms", {.duty = Duty::passes_on}},
    {"DistributedDataParallel.forward", {Wrapper::ddp, Duty::begins_forward}},
    {"torch::distributed::reducer::", {Wrapper::ddp, Duty::reduces}},
    {"torch.distributed.ddp.reducer::", {Wrapper::ddp, Duty::reduces}},
    {"FSDP::root_pre_forward", {Wrapper::fsdp2, Duty::begins_forward}},
    {"FSDP::all_gather", {Wrapper::fsdp2, Duty::gathers}},
    {"FSDP::post_backward_reduce", {Wrapper::fsdp2, Duty::reduces}},
    {"FSDP::", {Wrapper::fsdp2, Duty::serves}},
    {"FullyShardedDataParallel.forward", {.duty = Duty::begins_forward}},
    {"FullyShardedDataParallel._pre_", {Wrapper::fsdp1, Duty::gathers}},
    {"FullyShardedDataParallel._post_backward_prefetch", {Wrapper::fsdp1, Duty::gathers}},
    {"FullyShardedDataParallel._post_backward_hook", {Wrapper::fsdp1, Duty::reduces}},
    {"FullyShardedDataParallel.", {Wrapper::fsdp1, Duty::serves}},
    {"Redistribute", {Wrapper::tensor_parallel, Duty::serves}},
    {"PythonSubclass", {.duty = Duty::dispatches}},
    {"SyncBatchNorm", {.duty = Duty::normalizes}},
});

// Megatron's functions for autograd.
constexpr std::string_view megatron_layers =
    "ModelParallelRegion SequenceParallelRegion LinearWithGradAccumulation VocabParallelCross";

constexpr auto libraries = std::to_array<WordPattern<Library>>({
    {Library::deepspeed, "/deepspeed/"},
    {Library::megatron, "/megatron/"},
    {Library::transformers, "/transformers/trainer.py"},
    {Library::accelerate, "/accelerate/accelerator.py"},
    {Library::lightning, "/lightning/pytorch/ /pytorch_lightning/"},
    {Library::fabric, "/lightning/fabric/ /lightning_fabric/"},
});

constexpr auto wide_types = std::to_array<WordPattern<bool>>(
    {{false, "16 8 half byte char"}, {true, "32 64 float double"}});

}  // namespace

WrapperSign sign_of(std::string_view operator_or_range) {
  for (const auto& [prefix, sign] : signs_by_prefix) {
    if (operator_or_range.starts_with(prefix)) return sign;
  }
  if (holds_any(operator_or_range, megatron_layers)) return {Wrapper::tensor_parallel};
  return {};
}

// The profiler strips the folders of sys.path.
Library library_of_file(std::string_view file) {
  return first_match('/' + std::string{file}, libraries).value_or(Library::none);
}

Library library_of_operator(std::string_view name) {
  if (name.starts_with("[pl]")) return Library::lightning;
  return holds_any(name, megatron_layers) ? Library::megatron : Library::none;
}

bool is_barrier(std::string_view name) { return holds_any(name, "barrier Barrier"); }

bool is_batch_of_pairs(std::string_view kernel, std::string_view collective) {
  // RCCL and some builds of NCCL have one kernel for everything.
  if (collective == "coalesced" || collective == "nccl:coalesced")
    return !holds_any(kernel, "Reduce Gather Broadcast");
  return contains(kernel, "SendRecv") &&
         !holds_any(lower_case(collective), "all_to_all alltoall gather scatter");
}

std::optional<bool> sends_wide_numbers(const trace::Catalog& catalog,
                                       trace::ArgumentsId arguments) {
  const ExtraArguments labels{catalog, arguments};
  std::string_view type = labels.text("dtype");
  if (type.empty()) type = before(catalog[catalog[arguments].dtypes], ",");
  return first_match(lower_case(type), wide_types);
}

}  // namespace stepscope::inline dialects::pytorch
