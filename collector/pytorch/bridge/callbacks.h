// Decides when PyTorch has our callbacks, since they cost time even where they are not called.
//
// PyTorch gathers an operator's inputs before it asks a callback, so that for operators is there
// only in steps with detail. And it copies the list of all callbacks twice for each node of a
// backward pass, which adds 0.2 us to the node unless the list is empty. So the callback for ranges
// is taken away during such a pass, until a job shows that it has ranges there.
#pragma once

#include <ATen/record_function.h>

namespace stepscope::bridge {

void add_callbacks(const at::RecordFunctionCallback& callback);

// Call it once every range is announced, and so none can be missed.
void allow_passes_without_callbacks();
// For a range that is about to begin, if that may be during any thread's backward pass.
void keep_callback_for_ranges();
// The first backward pass has begun, or the last has ended.
void see_backward_passes_change();

// Adds the kernel that announces the ranges of record_function. It needs PyTorch's dispatcher.
void watch_ranges_ahead();

}  // namespace stepscope::bridge
