// What the name of a GPU kernel tells, by the habits of the vendors' libraries.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "trace/model/vocabulary.h"

namespace stepscope::inline dialects {

struct KernelMeaning {
  trace::Role role = trace::Role::none;
  // Of a matmul, convolution or attention kernel.
  trace::Precision precision = trace::Precision::unknown;

  bool operator==(const KernelMeaning&) const = default;
};

KernelMeaning classify_kernel(std::string_view name);

// Whether it dispatches tokens to the experts of other ranks, or combines their results.
bool exchanges_tokens(std::string_view kernel);
// Whether it is one of Transformer Engine's, which serve tensor parallelism.
bool uses_user_buffers(std::string_view kernel);

// The NVIDIA compute capability that the kernel was written for (80 for `ampere_sgemm`). The GPU
// that ran it has at least that.
std::optional<std::int64_t> capability_named_by(std::string_view kernel);

// Whether it comes from one of AMD's libraries.
bool is_amd_kernel(std::string_view kernel);

// Whether an NVTX range, named as DOMAIN:NAME, is one that an NVIDIA library puts around its own
// call. Those are frames inside an operator, which stays the owner of their kernels.
bool is_library_range(std::string_view name);

}  // namespace stepscope::inline dialects
