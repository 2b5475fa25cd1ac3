// Three steps as ranges of the probe, with memory, waits, marked steps and NVTX ranges that cross
// the probe's spans.
#include <nvtx3/nvToolsExt.h>
#include <stepscope/probe.h>
#include <string.h>
#include <threads.h>

static void begin(stepscope_kind kind, stepscope_role role, const char* name) {
  stepscope_begin(stepscope_site_of(kind, role, name, strlen(name), NULL, 0));
}

static void hold(int64_t bytes) {
  static const char block;
  stepscope_allocate(STEPSCOPE_DEVICE_CPU, &block, bytes, STEPSCOPE_CATEGORY_TEMPORARY);
  stepscope_free(STEPSCOPE_DEVICE_CPU, &block);
}

static void wait_for_batch(void) {
  begin(STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_LOADER_WAIT, "wait");
  stepscope_end();
}

int main(void) {
  // Long enough for the recorder to write these as steps before any range matches.
  stepscope_step();
  stepscope_step();
  thrd_sleep(&(struct timespec){.tv_nsec = 100000000}, NULL);

  for (int64_t step = 0; step < 3; ++step) {
    hold(9000);
    wait_for_batch();
    begin(STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_NONE, "update");
    wait_for_batch();
    hold(300 - 100 * step);
    stepscope_step();
    stepscope_end();
  }

  begin(STEPSCOPE_KIND_MODULE, STEPSCOPE_ROLE_NONE, "encoder");
  nvtxRangePushA("crossing");
  stepscope_end();
  begin(STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_NONE, "later");
  nvtxRangePop();
  stepscope_end();
  return 0;
}
