// Spans of a thread that need not end in the order in which they began, as those of NVTX's domains
// need not. Exported by the probe for its plug-ins, but not public.
#pragma once

#include <stepscope/probe.h>

extern "C" {

// Adds to the thread's open spans one that stepscope_end passes over. The same thread ends it,
// whatever has begun since.
STEPSCOPE_API stepscope_range stepscope_private_push(stepscope_site site);
STEPSCOPE_API void stepscope_private_pop(stepscope_range range);
}
