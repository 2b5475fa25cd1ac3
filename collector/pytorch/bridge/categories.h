#pragma once

#include "inputs.h"
#include "thread.h"

namespace stepscope::bridge {

// The category of what an operator allocates, for one that Python has called. `outer` is the
// operator that has called back into Python, or null. It also learns which inputs are batches.
stepscope_category categorize_call(Inputs inputs, bool is_in_module, Activity activity,
                                   const Call* outer);

// What weights are blended into in place is an average of them, and so counts as weights.
void learn_averages(std::string_view name, Inputs inputs);

void learn_inputs(Inputs inputs, stepscope_category category);

}  // namespace stepscope::bridge
