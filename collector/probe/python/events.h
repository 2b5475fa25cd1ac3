#pragma once

#include <stepscope/probe.h>

#include <cstdint>

namespace stepscope::probe::python {

// In the probe's ticks, or 0 while nothing records.
std::uint64_t now();

// Records a span of this thread that is already over. Only its end showed what it was.
void write_past_span(stepscope_site site, std::uint64_t start_ticks, std::uint64_t end_ticks);

}  // namespace stepscope::probe::python
