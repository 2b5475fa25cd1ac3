// A tool for CUDA_INJECTION64_PATH to name.
#include <cstdio>

// NOLINTNEXTLINE(readability-identifier-naming): CUDA's name.
extern "C" int InitializeInjection() {
  std::fputs("[injected]", stderr);
  return 1;
}
