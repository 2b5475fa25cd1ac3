#include "collector/nvtx/threads.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <string>
#include <unordered_map>

#include "collector/nvtx/shared.h"

namespace stepscope::nvtx {
namespace {

using Stacks = std::vector<std::vector<stepscope_range>>;

struct Namings {
  std::unordered_map<std::uint32_t, std::string> waiting;
};

std::atomic<std::uint64_t> namings_made{0};
constinit thread_local std::uint64_t namings_seen = 0;

// Not a thread_local object, which the main thread would destroy before its exit handlers run.
Stacks& this_thread_stacks() {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    if (pthread_key_create(&created, [](void* stacks) { delete static_cast<Stacks*>(stacks); }) !=
        0) {
      throw std::bad_alloc{};
    }
    return created;
  }();
  auto* stacks = static_cast<Stacks*>(pthread_getspecific(key));
  if (stacks == nullptr) {
    stacks = new Stacks;
    pthread_setspecific(key, stacks);
  }
  return *stacks;
}

}  // namespace

std::vector<stepscope_range>& this_thread_stack(const Domain& domain) {
  Stacks& stacks = this_thread_stacks();
  if (domain.index >= stacks.size()) stacks.resize(domain.index + 1);
  return stacks[domain.index];
}

void name_thread(std::uint32_t id, std::string_view name) {
  Shared<Namings>{}->waiting[id] = name;
  ++namings_made;
  take_thread_name();
}

void take_thread_name() {
  const std::uint64_t made = namings_made.load();
  if (made == namings_seen) [[likely]]
    return;
  namings_seen = made;
  // NVTX asks for the system's id, but many programs give it pthread_self().
  for (const auto id : {static_cast<std::uint32_t>(syscall(SYS_gettid)),
                        static_cast<std::uint32_t>(pthread_self())}) {
    const auto naming = Shared<Namings>{}->waiting.extract(id);
    if (naming) stepscope_name_thread(naming.mapped().c_str());
  }
}

}  // namespace stepscope::nvtx
