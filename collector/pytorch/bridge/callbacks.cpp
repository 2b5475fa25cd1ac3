#include "callbacks.h"

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <new>

#include "thread.h"

namespace stepscope::bridge {
namespace {

class Registration {
 public:
  explicit Registration(const at::RecordFunctionCallback& callback) : callback_{callback} {}

  void set(bool is_wanted) {
    if (is_wanted == (handle_ != 0)) return;
    if (!is_wanted) at::removeCallback(handle_);
    handle_ = is_wanted ? at::addGlobalCallback(callback_) : 0;
  }

 private:
  at::RecordFunctionCallback callback_;
  at::CallbackHandle handle_ = 0;  // PyTorch counts from 1.
};

struct Callbacks {
  void update() {
    const std::scoped_lock lock{mutex};
    ranges.set(wants_detail || !may_go_without || !is_any_thread_differentiating());
    operators.set(wants_detail);
  }

  Registration ranges;
  Registration operators;
  std::atomic<bool> wants_detail{false};
  std::atomic<bool> may_go_without{false};
  std::mutex mutex{};  // Not a Shared: a fork takes that before the probe's, and the probe after.
};

Callbacks* callbacks = nullptr;

}  // namespace

void add_callbacks(const at::RecordFunctionCallback& callback) {
  using Scope = at::RecordScope;
  callbacks =
      new Callbacks{Registration{at::RecordFunctionCallback{callback}.scopes({Scope::USER_SCOPE})},
                    Registration{at::RecordFunctionCallback{callback}.scopes(
                        {Scope::FUNCTION, Scope::BACKWARD_FUNCTION, Scope::TORCHSCRIPT_FUNCTION})}};
  pthread_atfork(nullptr, nullptr, [] { new (&callbacks->mutex) std::mutex; });
  stepscope_watch_detail([](int wants_detail) {
    callbacks->wants_detail = wants_detail != 0;
    callbacks->update();
  });
}

void allow_passes_without_callbacks() { callbacks->may_go_without = true; }

void keep_callback_for_ranges() {
  if (!callbacks->may_go_without) return;
  // Under the lock, so that no other thread takes it for done before it is.
  const std::scoped_lock lock{callbacks->mutex};
  callbacks->ranges.set(true);
  callbacks->may_go_without = false;
}

void see_backward_passes_change() {
  if (callbacks->may_go_without) callbacks->update();
}

}  // namespace stepscope::bridge
