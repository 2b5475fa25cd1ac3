// Included before a .cu file, so that a C++ compiler takes it.
#pragma once
#pragma GCC system_header

#include "tests/rig/device/language.h"
// It must follow, since it defines the qualifiers that it finds undefined.
#include <cuda_runtime.h>

namespace stepscope::rig {

template <class... Parameters, class... Arguments>
cudaError_t launch_typed(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                         Arguments&&... arguments) {
  registered(kernel);
  return cudaLaunchKernelEx(config, kernel, std::forward<Arguments>(arguments)...);
}

template <class... Arguments>
cudaError_t launch_typed(const cudaLaunchConfig_t* config, cudaKernel_t kernel,
                         Arguments&&... arguments) {
  return cudaLaunchKernelEx(config, kernel, std::forward<Arguments>(arguments)...);
}

}  // namespace stepscope::rig

using stepscope::rig::launch_typed;
#define cudaLaunchKernelEx launch_typed
