// Ties the ranges of a back end, such as "gloo:all_reduce", to the calls that they carry out.
#pragma once

#include <ATen/record_function.h>

#include <memory>

#include "collective_call.h"
#include "ranges.h"

namespace stepscope::bridge {

// Null unless the range belongs to a call that is recorded.
std::unique_ptr<Context> begin_collective_range(const at::RecordFunction& function, Thread& thread);

// The call's operator has returned, on the thread that called it.
void see_return(const std::shared_ptr<CollectiveCall>& call);

}  // namespace stepscope::bridge
