// Trains a small model, while rank 1 commits the fault that the argument names.
#include <stepscope/distributed.hpp>
#include <stepscope/engine.hpp>

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

using namespace stepscope;

namespace {

void commit(std::string_view fault, const distributed::ProcessGroup& group) {
  STEPSCOPE_SCOPE("fault");
  if (fault == "throw") throw std::runtime_error{"rank 1 gives up"};
  if (fault == "exit") _exit(3);
  if (fault == "kill") std::raise(SIGKILL);
  if (fault == "kill-group") kill(-getppid(), SIGKILL);  // The group of our `record`.
  if (fault == "stall") pause();
  if (fault == "barrier") group.barrier();
}

}  // namespace

int main(int argc, char** argv) try {
  if (const char* folder = std::getenv("STEPSCOPE_SPOOL_FOLDER"))
    std::printf("spools in %s\n", folder);
  std::fflush(stdout);
  set_num_threads(1);
  const distributed::ProcessGroup group = distributed::init();
  const std::string_view planned = argc > 1 ? argv[1] : "";
  const std::string_view fault = group.rank() == 1 ? planned : "";

  nn::Sequential model{nn::Linear{4, 8}, nn::Linear{8, fault == "shape" ? 3 : 2}};
  if (fault == "layer") model.append(nn::Linear{2, 2});
  if (fault == "frozen") model.parameters()[0].set_requires_grad(false);
  const distributed::DataParallel parallel{model};
  optim::SGD optimizer{model.parameters()};

  for (int step = 0; step < 6; ++step) {
    if (step == 3) {
      if (planned == "stall") group.set_timeout(std::chrono::milliseconds{200});
      if (fault == "return") return 0;
      commit(fault, group);
    }
    optimizer.zero_grad();
    sum(model(ones({2, 4}))).backward();
    optimizer.step();
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
