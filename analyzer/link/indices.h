#pragma once

#include <cstdint>
#include <limits>

namespace stepscope::analyzer {

// A position in RankEvents::spans.
using SpanIndex = std::uint32_t;
constexpr SpanIndex no_span = std::numeric_limits<SpanIndex>::max();

// A position in RankEvents::gpu.
using GpuIndex = std::uint32_t;
constexpr GpuIndex no_gpu_event = std::numeric_limits<GpuIndex>::max();

}  // namespace stepscope::analyzer
