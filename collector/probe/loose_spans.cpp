#include "collector/probe/loose_spans.h"

#include "collector/probe/process.h"

using namespace stepscope::probe;

stepscope_range stepscope_private_push(stepscope_site site) {
  ThreadState* thread = recording_thread();
  return thread != nullptr ? thread->begin_loose(site) : stepscope_range{};
}

void stepscope_private_pop(stepscope_range range) {
  if (this_thread_state != nullptr) this_thread_state->end_loose(range);
}
