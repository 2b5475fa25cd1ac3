// What CUDA C++ has without any include.
#pragma once
#pragma GCC system_header

// Blocks run one after another, so they can share a static. The tag lets the rig find it.
#define __shared__ static __attribute__((abi_tag("rig_shared")))
#define __launch_bounds__(...)

#include <vector_functions.h>

#include "tests/rig/device/collectives.h"
#include "tests/rig/device/intrinsics.h"
#include "tests/rig/device/kernel.h"
