// What a source's metadata says of each GPU. Its index, as the process counts them, follows the
// key.
#pragma once

namespace stepscope::spool {

// NVML numbers GPUs otherwise than a process that sees only some of them.
constexpr const char* gpu_uuid_key = "gpu_uuid_";
// The process has had work on it.
constexpr const char* gpu_used_key = "gpu_used_";

}  // namespace stepscope::spool
