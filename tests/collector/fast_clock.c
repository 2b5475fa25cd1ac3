// Preloaded, this puts the wall clock five minutes ahead, which no namespace can do.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const time_t ahead_s = 300;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
int clock_gettime(clockid_t clock, struct timespec* now) {
  const int status = (int)syscall(SYS_clock_gettime, clock, now);
  if (status == 0 && clock == CLOCK_REALTIME) now->tv_sec += ahead_s;
  return status;
}

time_t time(time_t* copy) {
  struct timespec now = {0};
  clock_gettime(CLOCK_REALTIME, &now);
  if (copy != NULL) *copy = now.tv_sec;
  return now.tv_sec;
}

// The kernel goes by the true time. Only the wall clock's deadlines are decades from 0.
int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const struct timespec* deadline) {
  void* real = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
  if (real == NULL) real = dlsym(RTLD_NEXT, "pthread_cond_timedwait");
  struct timespec truly = *deadline;
  if (truly.tv_sec > 1000000000) truly.tv_sec -= ahead_s;
  return (__extension__(__typeof__(&pthread_cond_timedwait)) real)(condition, mutex, &truly);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
