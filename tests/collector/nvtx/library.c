#include "tests/collector/nvtx/library.h"

#include <nvtx3/nvToolsExt.h>

int library_pop(const char* domain) { return nvtxDomainRangePop(nvtxDomainCreateA(domain)); }
