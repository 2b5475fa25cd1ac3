// Lets work, such as averaging gradients, run alongside a backward pass.
#pragma once

#include <functional>

namespace stepscope::engine {

// Runs on the pass's thread once a leaf's gradient is complete. See TensorImpl::gradient_hook.
struct GradientHook {
  std::function<void()> run;
};

// Stands for a running backward pass. One that runs inside another is part of the outer one.
class PassEnd {
 public:
  PassEnd();
  // Drops the callbacks of a pass that has thrown, without running them.
  ~PassEnd();
  PassEnd(const PassEnd&) = delete;
  PassEnd& operator=(const PassEnd&) = delete;

  // Runs the callbacks, in the order in which they were added.
  void reach() const;

  // For hooks: `callback` runs when this thread's pass has computed every gradient.
  static void add(std::function<void()> callback);

 private:
  bool is_outermost_;
};

}  // namespace stepscope::engine
