// The user's part of the calling thread's Python stack.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace stepscope::probe::python {

struct Stack {
  struct Frame {
    std::uint64_t function = 0;  // A hash that stands for it.
    std::uint32_t line = 0;
    std::string file;
  };

  // These two give 0 for an empty stack.
  std::uint64_t function() const { return frames.empty() ? 0 : frames.front().function; }
  std::uint64_t place() const { return frames.empty() ? 0 : function() + frames.front().line; }
  bool runs(std::uint64_t function) const;

  std::uint64_t id = 0;           // A hash of the frames.
  bool has_telling_name = false;  // The innermost function's name speaks of evaluation.
  std::vector<Frame> frames;      // Innermost first.
};

using SharedStack = std::shared_ptr<const Stack>;

// Asks Python. The stack is empty if that has raised, and the error is then still set.
SharedStack read_stack();

// Asks Python only once for each place, since a loop may switch its model's mode for each action.
class StackCache {
 public:
  SharedStack current();

 private:
  std::unordered_map<std::uint64_t, SharedStack> known_;
};

}  // namespace stepscope::probe::python
