#include <sched.h>
#include <unistd.h>

#include <cstdio>
#include <tracy/Tracy.hpp>

#include "tests/bench/programs/span_timing.h"

namespace {

// Tracy's packaged client listens and broadcasts on every interface from the moment it is loaded.
// This runs before any library's constructor, and leaves the process without a network.
void leave_the_network(int, char**, char**) {
  if (unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0) return;
  std::perror("Tracy runs only in a network namespace of its own, and none could be made");
  _exit(1);
}

[[gnu::section(".preinit_array"), gnu::used]] constexpr auto before_libraries = leave_the_network;

}  // namespace

int main(int argc, char** argv) {
  return print_span_cost(argc, argv, [] { ZoneScopedN("span"); });
}
