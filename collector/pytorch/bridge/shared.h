#pragma once

#include <pthread.h>

#include <mutex>

namespace stepscope::bridge {

// Gives the process's one Value to one thread at a time, for as long as this object lives. It is
// never destroyed, since tensors are freed until the very end, and no fork finds it half changed.
// While holding one, take neither another nor the GIL.
template <class Value>
class Shared {
 public:
  // Otherwise the first use does.
  static void make() { state(); }

  Value* operator->() const { return &state().value; }
  Value& operator*() const { return state().value; }

 private:
  struct State {
    std::mutex mutex;
    Value value;
  };

  static State& state() {
    static State* const only = [] {
      auto* const made = new State;
      const auto unlock = [] { state().mutex.unlock(); };
      pthread_atfork([] { state().mutex.lock(); }, unlock, unlock);
      return made;
    }();
    return *only;
  }

  std::lock_guard<std::mutex> lock_{state().mutex};
};

}  // namespace stepscope::bridge
