// A program that uses NVTX and has never heard of stepscope. Its argument picks what it does.
#define _GNU_SOURCE
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/collector/nvtx/library.h"

static nvtxEventAttributes_t attributes(nvtxMessageType_t type, nvtxMessageValue_t message) {
  const nvtxEventAttributes_t all = {
      .version = NVTX_VERSION, .size = sizeof all, .messageType = type, .message = message};
  return all;
}

static int push_in(nvtxDomainHandle_t domain, const char* name) {
  const nvtxMessageValue_t message = {.registered = nvtxDomainRegisterStringA(domain, name)};
  const nvtxEventAttributes_t registered = attributes(NVTX_MESSAGE_TYPE_REGISTERED, message);
  return nvtxDomainRangePushEx(domain, &registered);
}

static void range(const char* name) {
  nvtxRangePushA(name);
  nvtxRangePop();
}

static void print(int value) { printf("%d ", value); }

static void levels(void) {
  print(nvtxRangePop());
  print(nvtxRangePushA("outer"));
  errno = EDOM;
  const int inner = nvtxRangePushA("inner");
  print(errno == EDOM ? inner : 99);
  nvtxMarkA("moment");
  print(nvtxRangePop());
  print(nvtxRangePop());
  print(nvtxRangePop());
}

static void strings(void) {
  nvtxRangePushW(L"wide \u00e9\u20ac\U0001f600");
  nvtxRangePop();
  const nvtxEventAttributes_t ascii =
      attributes(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = "ascii"});
  nvtxRangeEnd(nvtxRangeStartEx(&ascii));
  const nvtxEventAttributes_t wide =
      attributes(NVTX_MESSAGE_TYPE_UNICODE, (nvtxMessageValue_t){.unicode = L"unicode"});
  nvtxDomainMarkEx(nvtxDomainCreateW(L"w\u00efde"), &wide);

  char reused[] = "registered";
  const nvtxMessageValue_t message = {.registered = nvtxDomainRegisterStringA(NULL, reused)};
  reused[0] = 'X';
  const nvtxEventAttributes_t registered = attributes(NVTX_MESSAGE_TYPE_REGISTERED, message);
  nvtxRangePushEx(&registered);
  nvtxRangePop();

  range(NULL);
  nvtxMarkEx(NULL);
  nvtxNameCategoryA(1, "a call that stepscope leaves alone");
}

static void domains(void) {
  nvtxDomainHandle_t io = nvtxDomainCreateA("io");
  print(nvtxRangePushA("first"));
  print(push_in(io, "read"));
  print(nvtxRangePop());
  print(nvtxRangePop());
  range("second");
  print(library_pop("io"));
  nvtxDomainDestroy(io);
}

static pthread_barrier_t turn;
static uint32_t worker_id;

static void* work(void* started) {
  worker_id = syscall(SYS_gettid);
  pthread_barrier_wait(&turn);
  pthread_barrier_wait(&turn);
  print(nvtxRangePop());
  nvtxRangeEnd(*(nvtxRangeId_t*)started);
  nvtxRangePushA("left open");
  return NULL;
}

static void threads(void) {
  nvtxNameOsThreadW(syscall(SYS_gettid), L"trainer");
  nvtxRangePushA("main");
  nvtxRangeId_t started = nvtxRangeStartA("handed over");
  pthread_t worker;
  pthread_barrier_init(&turn, NULL, 2);
  pthread_create(&worker, NULL, work, &started);
  pthread_barrier_wait(&turn);
  nvtxNameOsThreadA(worker_id, "worker");
  pthread_barrier_wait(&turn);
  pthread_join(worker, NULL);
  nvtxRangeEnd(started);
  nvtxRangeEnd(12345);
  nvtxRangePop();
}

static void forks(void) {
  nvtxRangePushA("parent");
  const nvtxRangeId_t started = nvtxRangeStartA("started");
  const pid_t child = fork();
  if (child == 0) range("child");
  nvtxRangeEnd(started);
  nvtxRangePop();
  if (child == 0) _exit(0);
  waitpid(child, NULL, 0);
}

static void killed(void) {
  nvtxRangePushA("epoch");
  push_in(nvtxDomainCreateA("io"), "read");
  nvtxRangePop();
  raise(SIGKILL);
}

static void range_at_exit(void) { range("at exit"); }

static void exits(void) {
  atexit(range_at_exit);
  nvtxRangePushA("never popped");
}

static void steps(void) {
  for (int step = 10; step < 13; ++step) {
    char name[32];
    snprintf(name, sizeof name, "iteration_%d", step);
    nvtxRangePushA(name);
    nvtxRangePushA("forward");
    range("forward");
    nvtxRangePop();
    nvtxRangePop();
    nvtxMarkA("iteration");
    range("iteration_log");
  }
}

int main(int count, char** words) {
  const struct {
    const char* name;
    void (*run)(void);
  } scenes[] = {{"levels", levels},   {"strings", strings}, {"domains", domains},
                {"threads", threads}, {"forks", forks},     {"killed", killed},
                {"exits", exits},     {"steps", steps}};
  for (size_t index = 0; count == 2 && index < sizeof scenes / sizeof *scenes; ++index) {
    if (strcmp(words[1], scenes[index].name) != 0) continue;
    scenes[index].run();
    return 0;
  }
  return 2;
}
