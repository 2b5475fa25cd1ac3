#pragma once

// Pops a range of the domain with that name, through the library's own copy of NVTX.
int library_pop(const char* domain);
