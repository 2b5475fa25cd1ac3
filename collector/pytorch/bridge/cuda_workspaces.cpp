#include "cuda_workspaces.h"

#include <dlfcn.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace stepscope::bridge {
namespace {

// at::cuda::getCurrentCUDABlasHandle and getCUDABlasLtWorkspace, as each version declares them.
constexpr std::array function_names{
    "_ZN2at4cuda24getCurrentCUDABlasHandleEv", "_ZN2at4cuda24getCurrentCUDABlasHandleEb",
    "_ZN2at4cuda22getCUDABlasLtWorkspaceEv", "_ZN2at4cuda22getCUDABlasLtWorkspaceEm"};
std::array<std::uintptr_t, function_names.size()> function_addresses{};

// Reading the stack takes microseconds, so it is only for a stream's first large allocations.
constexpr std::int64_t least_bytes = 128 << 10;
constexpr int most_looks = 4096;
constexpr int most_frames = 12;

// Small, since the bridge's thread-local data must fit into the room that the loader has kept.
struct StreamLooks {
  std::uint16_t tag;  // Of the stream's address. Two that have the same only share their looks.
  std::uint16_t count;
};

thread_local std::array<StreamLooks, 16> looks_by_stream{};

bool may_look(const void* stream) {
  const auto tag = static_cast<std::uint16_t>(reinterpret_cast<std::uintptr_t>(stream) % 65'521);
  for (StreamLooks& looks : looks_by_stream) {
    if (looks.count == 0) looks.tag = tag;
    if (looks.tag != tag) continue;
    looks.count = std::min<int>(looks.count, most_looks) + 1;
    return looks.count <= most_looks;
  }
  return false;
}

struct Walk {
  int frames = 0;
  bool has_found = false;
};

_Unwind_Reason_Code see_frame(_Unwind_Context* frame, void* data) {
  Walk& walk = *static_cast<Walk*>(data);
  const std::uintptr_t function = _Unwind_GetRegionStart(frame);
  walk.has_found = function != 0 &&
                   std::count(function_addresses.begin(), function_addresses.end(), function) > 0;
  return walk.has_found || ++walk.frames == most_frames ? _URC_END_OF_STACK : _URC_NO_REASON;
}

}  // namespace

void find_workspace_functions() {
  void* library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
  for (std::size_t at = 0; library != nullptr && at < function_names.size(); ++at)
    function_addresses[at] = reinterpret_cast<std::uintptr_t>(dlsym(library, function_names[at]));
}

bool is_allocating_workspace(const void* stream, std::int64_t bytes) {
  Walk walk;
  if (bytes >= least_bytes && may_look(stream)) _Unwind_Backtrace(see_frame, &walk);
  return walk.has_found;
}

}  // namespace stepscope::bridge
