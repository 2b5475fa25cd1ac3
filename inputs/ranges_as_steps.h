#pragma once

#include "collector/recorder/steps/step_range.h"
#include "trace/model/model.h"

namespace stepscope::inputs {

// Does to a trace what `record --step-range` does as it records: the wanted ranges become the steps
// of each rank that has any. The model must hold all the detail of its files.
void make_ranges_steps(recorder::StepRange& wanted, trace::Model& model);

}  // namespace stepscope::inputs
