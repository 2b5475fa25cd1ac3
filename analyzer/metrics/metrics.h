// The figures of a report. Each is a function of one linked rank, within its window.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analyzer/link/linked_rank.h"
#include "analyzer/report.h"

namespace stepscope::analyzer {

// What the trace says of the rank, and what linking found wrong with its times.
Health health_of(const LinkedRank& rank, const trace::StepRange& steps = {});
void add_totals(const LinkedRank& rank, Totals& totals);

std::optional<StepTimes> step_times(const LinkedRank& rank);
std::vector<trace::StepSource> step_sources(const LinkedRank& rank);

std::vector<NamedTotal> operator_totals(const LinkedRank& rank);
std::vector<NamedTotal> kernel_totals(const LinkedRank& rank);
std::vector<NamedTotal> gpu_call_totals(const LinkedRank& rank);
std::vector<DeviceUse> device_use(const LinkedRank& rank);
std::vector<MemoryUse> memory_use(const LinkedRank& rank);
std::vector<CompiledFunction> compiled_functions(const LinkedRank& rank, const Interval& time,
                                                 const Coverage& left_out);
Timeline median_step_timeline(const LinkedRank& rank);

}  // namespace stepscope::analyzer
