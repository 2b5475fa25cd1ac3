#include "collector/probe/python/stacks.h"

#include <algorithm>

#include "collector/probe/python/interpreter.h"

namespace stepscope::probe::python {

bool Stack::runs(std::uint64_t function) const {
  return std::ranges::find(frames, function, &Frame::function) != frames.end();
}

SharedStack read_stack() {
  auto stack = std::make_shared<Stack>();
  Object* const answer = interpreter.call_method(interpreter.callbacks, "read_stack", "()");
  if (answer != nullptr && answer != interpreter.none) {
    const auto number_at = [](Object* tuple, std::ptrdiff_t index) {
      return interpreter.number_in(interpreter.item_at(tuple, index));
    };
    stack->id = number_at(answer, 0);
    stack->has_telling_name = number_at(answer, 1) != 0;
    Object* const frames = interpreter.item_at(answer, 2);
    for (std::ptrdiff_t at = 0; at < interpreter.size_of(frames); ++at) {
      Object* const frame = interpreter.item_at(frames, at);
      stack->frames.push_back({number_at(frame, 0), static_cast<std::uint32_t>(number_at(frame, 1)),
                               interpreter.text_in(interpreter.item_at(frame, 2))});
    }
  }
  interpreter.release(answer);
  return stack;
}

SharedStack StackCache::current() {
  constexpr std::size_t most_known = 1024;
  const std::uint64_t hash = hash_stack();
  if (const auto found = known_.find(hash); found != known_.end()) return found->second;
  SharedStack stack = read_stack();
  if (known_.size() == most_known) known_.clear();
  if (hash != 0 && interpreter.error() == nullptr) known_.emplace(hash, stack);
  return stack;
}

}  // namespace stepscope::probe::python
