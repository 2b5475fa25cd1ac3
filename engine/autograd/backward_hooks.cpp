#include "engine/autograd/backward_hooks.h"

#include <utility>
#include <vector>

namespace stepscope::engine {
namespace {

thread_local bool is_in_pass = false;
thread_local std::vector<std::function<void()>> callbacks;

}  // namespace

PassEnd::PassEnd() : is_outermost_{!std::exchange(is_in_pass, true)} {}

PassEnd::~PassEnd() {
  if (!is_outermost_) return;
  is_in_pass = false;
  callbacks.clear();
}

void PassEnd::reach() const {
  if (!is_outermost_) return;
  for (const std::function<void()>& callback : std::exchange(callbacks, {})) callback();
}

void PassEnd::add(std::function<void()> callback) { callbacks.push_back(std::move(callback)); }

}  // namespace stepscope::engine
