#include "dialects/gpu/call_names.h"

#include "dialects/gpu/patterns.h"

namespace stepscope::inline dialects {
namespace {

using trace::Role;

constexpr auto runtime_roles = std::to_array<WordPattern<Role>>({
    {Role::none, "GraphAdd GraphExec HostFunc"},
    {Role::launch,
     "LaunchKernel LaunchCooperativeKernel GraphLaunch KernelLaunch submit_for_execution"},
    {Role::sync, "Synchronize urEventWait urQueueFinish piEventsWait piQueueFinish"},
    {Role::copy, "Memcpy MemBufferRead MemBufferWrite MemBufferCopy AppendMemoryCopy"},
    {Role::fill, "Memset USMFill EnqueueFill AppendMemoryFill"},
    {Role::device_allocation,
     "Malloc Free MemAlloc HostAlloc MemCreate MemRelease DeviceAlloc MemoryAlloc"},
});

// Intel's tracer has M for pageable memory and H for pinned. XLA's H, with no space, is either.
constexpr auto directions = std::to_array<WordPattern<CopyDirection>>({
    {CopyDirection::to_host, "DtoH AtoH D2H D2M"},
    {CopyDirection::to_device, "HtoD HtoA H2D M2D"},
});
constexpr auto pageable_ends =
    std::to_array<WordPattern<bool>>({{true, "Pageable M2D D2M"}, {false, "Pinned"}});

}  // namespace

Role classify_runtime_call(std::string_view name) {
  return first_match(name, runtime_roles).value_or(Role::none);
}

// XLA names the call after the copy, and issues all of its copies on streams.
bool is_asynchronous_call(std::string_view name) {
  return holds_any(name, "Async Enqueue Append") || name.starts_with("Memcpy");
}

bool is_graph_launch(std::string_view launch) { return holds_any(launch, "Graph"); }
bool is_event_sync(std::string_view sync) { return holds_any(sync, "Event"); }
bool is_query(std::string_view call) { return holds_any(call, "EventQuery StreamQuery"); }
bool is_free(std::string_view allocation) { return holds_any(allocation, "Free"); }

bool is_explicit_sync(std::string_view call_or_operator) {
  return call_or_operator.ends_with("Synchronize") || call_or_operator.ends_with("QueueFinish");
}

bool asks_driver_for_device_memory(std::string_view allocation) {
  return !holds_any(allocation, "Host Async");
}

CopyMeaning classify_copy(std::string_view name) {
  CopyMeaning meaning{first_match(name, directions).value_or(CopyDirection::on_device),
                      first_match(name, pageable_ends)};
  if (name.starts_with("Memcpy H2D") || name.starts_with("Memcpy D2H")) meaning.is_pageable = false;
  return meaning;
}

}  // namespace stepscope::inline dialects
