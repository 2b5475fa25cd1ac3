// How much of a device its tensors can have, and how large a batch that allows.
#pragma once

#include "analyzer/metrics/memory/memory_step.h"

namespace stepscope::analyzer {

// Nothing if the trace does not tell the size of the device.
std::optional<std::int64_t> usable_bytes(const LinkedRank& rank, const MemoryUse& use);

// For a device whose usable bytes are known. Nothing if no tensor grows with the batch.
std::optional<double> largest_batch_factor(const MemoryUse& use, const MemoryStep& step);

}  // namespace stepscope::analyzer
