// Stacks that can be left and resumed, with no system call.
#pragma once

namespace stepscope::rig {

// Where a stack was left.
using Context = void*;

// A context that calls `entry`, which must not return, on the stack of this number. Whatever was on
// that stack is abandoned.
Context new_context(int stack, void (*entry)());

extern "C" void switch_context(Context* from, Context to);

}  // namespace stepscope::rig
