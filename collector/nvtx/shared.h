#pragma once

#include <pthread.h>

#include <mutex>

namespace stepscope::nvtx {

// The process's one `State`, behind a lock that a fork never leaves held. It is never destroyed,
// since NVTX is also called while a process exits.
template <class State>
class Shared {
 public:
  Shared() : lock_{instance().mutex} {}

  State* operator->() const { return &instance().state; }

 private:
  struct Instance {
    Instance() {
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
    }

    static inline std::mutex mutex;
    State state;
  };

  static Instance& instance() {
    static auto* const only = new Instance;
    return *only;
  }

  std::scoped_lock<std::mutex> lock_;
};

}  // namespace stepscope::nvtx
