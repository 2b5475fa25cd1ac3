// A libcuda.so.1 that fails as FAULTY_DRIVER says: "crash", "hang", or the number of an error.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): the driver's exports.
int cuDriverGetVersion(int* version) {
  *version = 12040;
  return 0;
}

int cuInit(unsigned flags) {
  const char* fault = getenv("FAULTY_DRIVER");
  if (fault == NULL || flags != 0) return 1;
  puts("chatter");
  fflush(stdout);
  if (strcmp(fault, "crash") == 0) abort();
  while (strcmp(fault, "hang") == 0) pause();
  return (int)strtol(fault, NULL, 10);
}

int cuGetErrorString(int error, const char** text) {
  *text = error == 803 ? "mismatched driver" : NULL;
  return 0;
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
