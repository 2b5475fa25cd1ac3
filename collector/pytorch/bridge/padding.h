// Counts how much of some batches of tokens is padding. No value of a batch leaves this file.
#pragma once

#include <string_view>

#include "inputs.h"

namespace stepscope::bridge {

// For a job whose batches come from no loader: they show when they are looked up or go to a GPU.
void count_padding_of_operator(std::string_view name, Inputs inputs);

}  // namespace stepscope::bridge
