// A plain C program against probe.h, for `stepscope record` to record. Each argument is one action.
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <stepscope/probe.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char** remaining;

static stepscope_site site(stepscope_kind kind, const char* name) {
  return stepscope_site_of(kind, STEPSCOPE_ROLE_NONE, name, strlen(name), NULL, 0);
}

static void begin(const char* name) { stepscope_begin(site(STEPSCOPE_KIND_RANGE, name)); }

static void span(const char* name) {
  begin(name);
  stepscope_end();
}

static void train(long steps) {
  static char block;
  for (long step = 0; step < steps; ++step) {
    begin("work");
    stepscope_allocate(STEPSCOPE_DEVICE_CPU, &block, 100, STEPSCOPE_CATEGORY_ACTIVATION);
    stepscope_free(STEPSCOPE_DEVICE_CPU, &block);
    stepscope_end();
    stepscope_counter(site(STEPSCOPE_KIND_COUNTER, "loss"), (double)step);
    stepscope_step();
  }
}

static long steps_fitted;
static long operators_per_step = 3;
static long pause_us;
static volatile long* shown;

static void set_operators(long count) { operators_per_step = count; }
static void set_pause(long microseconds) { pause_us = microseconds; }

// The file "progress" gets our pid and the count of finished steps, which a kill cannot lose.
static void show_progress(long unused) {
  (void)unused;
  const int file = open("progress", O_RDWR);
  shown = mmap(NULL, 2 * sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  shown[0] = getpid();
}

// Step N replaces the oldest of eight blocks by one of N + 1 bytes, and borrows 1000 more.
static void fit(long steps) {
  static char blocks[8];
  static char scratch;
  const stepscope_site multiply = site(STEPSCOPE_KIND_OPERATOR, "multiply");
  for (long step = 0; step < steps; ++step) {
    begin("forward");
    const char* block = &blocks[steps_fitted % 8];
    if (steps_fitted >= 8) stepscope_free(STEPSCOPE_DEVICE_CPU, block);
    stepscope_allocate(STEPSCOPE_DEVICE_CPU, block, steps_fitted + 1, STEPSCOPE_CATEGORY_INPUT);
    stepscope_allocate(STEPSCOPE_DEVICE_CPU, &scratch, 1000, STEPSCOPE_CATEGORY_TEMPORARY);
    for (long count = 0; count < operators_per_step; ++count) {
      stepscope_begin(multiply);
      stepscope_end();
    }
    if (pause_us > 0) usleep(pause_us);
    stepscope_free(STEPSCOPE_DEVICE_CPU, &scratch);
    stepscope_end();
    stepscope_counter(site(STEPSCOPE_KIND_COUNTER, "loss"), (double)steps_fitted);
    stepscope_step();
    ++steps_fitted;
    if (shown != NULL) shown[1] = steps_fitted;
  }
}

static void fit_until_told(long unused) {
  (void)unused;
  puts("ready");
  fflush(stdout);
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  while (poll(&input, 1, 0) == 0) fit(1);
}

static void save_checkpoint(long milliseconds) {
  begin("checkpoint");
  usleep(1000 * milliseconds);
  stepscope_end();
}

static void flood(long spans) {
  const stepscope_site flood_site = site(STEPSCOPE_KIND_RANGE, "flood");
  for (long count = 0; count < spans; ++count) {
    stepscope_begin(flood_site);
    stepscope_end();
  }
}

// Tells the test how far we are, and waits for its answer.
static void meet(long unused) {
  (void)unused;
  puts("ready");
  fflush(stdout);
  while (getchar() > '\n') {
  }
}

static void get_stuck(long seconds) {
  stepscope_begin(site(STEPSCOPE_KIND_OPERATOR, "stuck"));
  puts("ready");
  fflush(stdout);
  sleep(seconds);
  stepscope_end();
}

static void rest(long milliseconds) { usleep((useconds_t)milliseconds * 1000); }

static void* thread_main(void* unused) {
  span("thread");
  return unused;
}

static void threads(long count) {
  for (long number = 0; number < count; ++number) {
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_join(thread, NULL);
  }
}

static void children(long count) {
  begin("parent");
  for (long number = 0; number < count; ++number) {
    if (fork() != 0) continue;
    span("child");
    stepscope_end();
    _exit(0);
  }
  while (wait(NULL) > 0) {
  }
  stepscope_end();
}

static void die(long signal_number) {
  begin("doomed");
  raise((int)signal_number);
}

static void dying_child(long signal_number) {
  if (fork() == 0) die(signal_number);
  wait(NULL);
}

static void become_the_rest(long unused) {
  (void)unused;
  execv("/proc/self/exe", remaining);
}

// Prints how often the signal arrived, from the first time until half a second of quiet.
static void count_signal(long signal_number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, (int)signal_number);
  sigprocmask(SIG_BLOCK, &set, NULL);
  puts("ready");
  fflush(stdout);
  const struct timespec quiet = {.tv_nsec = 500000000};
  int count = sigwaitinfo(&set, NULL) > 0;
  while (sigtimedwait(&set, NULL, &quiet) > 0) ++count;
  printf("%d\n", count);
}

static void recompile_for_variable(long unused) {
  (void)unused;
  char guard[256];
  snprintf(guard, sizeof guard, "0/0: G['os'].environ._data[b'KEY'] == b'%s'", getenv("KEY"));
  stepscope_describe_process("framework", "pytorch");
  stepscope_report_compile(
      &(stepscope_compile){.action = STEPSCOPE_COMPILE_RECOMPILE, .reason = guard});
}

static void leave(long status) { exit((int)status); }

static const struct {
  const char* name;
  void (*run)(long);
} actions[] = {{"train", train},
               {"fit", fit},
               {"fit-until-told", fit_until_told},
               {"operators", set_operators},
               {"pause", set_pause},
               {"show-progress", show_progress},
               {"checkpoint", save_checkpoint},
               {"flood", flood},
               {"meet", meet},
               {"get-stuck", get_stuck},
               {"rest", rest},
               {"threads", threads},
               {"children", children},
               {"die", die},
               {"dying-child", dying_child},
               {"exec", become_the_rest},
               {"count-signal", count_signal},
               {"recompile", recompile_for_variable},
               {"exit", leave}};

__attribute__((constructor)) static void before_main(void) { span("before main"); }
__attribute__((destructor)) static void after_main(void) { span("after main"); }

int main(int argc, char** argv) {
  for (remaining = argv + 1; remaining < argv + argc; ++remaining) {
    const size_t length = strcspn(*remaining, "=");
    const char* value = *remaining + length;
    for (size_t index = 0; index < sizeof actions / sizeof *actions; ++index) {
      const char* name = actions[index].name;
      if (strlen(name) != length || strncmp(*remaining, name, length) != 0) continue;
      actions[index].run(*value == '=' ? strtol(value + 1, NULL, 10) : 0);
    }
  }
  return 0;
}
