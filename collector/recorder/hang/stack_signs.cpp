#include "collector/recorder/hang/stack_signs.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <string>
#include <vector>

#include "base/proc_file.h"
#include "base/text.h"

namespace stepscope::recorder {
namespace {

using Words = std::initializer_list<std::string_view>;

struct Frame {
  std::string_view file;
  std::int64_t line = 0;
  std::string_view function;
};

std::vector<Frame> frames_of(std::string_view stack) {
  std::vector<Frame> frames;
  for (; !stack.empty(); stack = after(stack, "\n").value_or("")) {
    const std::string_view text = before(stack, "\n");
    const std::size_t close = text.rfind("): ");
    const std::size_t open = text.rfind('(', close);
    if (close == std::string_view::npos || open == std::string_view::npos) continue;
    frames.push_back({.file = text.substr(0, open),
                      .line = number_at(text.substr(open + 1, close - open - 1)).value_or(0),
                      .function = text.substr(close + 3)});
  }
  return frames;
}

bool is_in_loop(const Frame& frame, std::string_view loops) {
  for (; !loops.empty(); loops = after(loops, "\n").value_or("")) {
    std::string_view loop = before(loops, "\n");
    const auto first = number_at(take_word(loop));
    const auto last = number_at(take_word(loop));
    if (first && last && frame.line >= first && frame.line <= last && take(loop, " ") &&
        loop == frame.file) {
      return true;
    }
  }
  return false;
}

// Of the name without its class: "Trainer._runEval" has "run" and "eval".
std::vector<std::string> words_of(std::string_view function) {
  std::vector<std::string> words{""};
  bool was_lower = false;
  for (const unsigned char letter : function.substr(function.rfind('.') + 1)) {
    if (std::isalpha(letter) == 0 || (was_lower && std::isupper(letter) != 0)) words.emplace_back();
    if (std::isalpha(letter) != 0) words.back() += static_cast<char>(std::tolower(letter));
    was_lower = std::islower(letter) != 0;
  }
  std::erase(words, "");
  return words;
}

bool is_named(const Frame& frame, Words wanted) {
  const std::vector<std::string> words = words_of(frame.function);
  return std::ranges::find_first_of(words, wanted) != words.end();
}

// "save" and "validate_epoch" are, and "save_metrics" and "validate_input" are not.
bool is_about_model(const Frame& frame) {
  return words_of(frame.function).size() == 1 ||
         is_named(frame,
                  {"model", "epoch", "run", "loop", "state", "weights", "snapshot", "pretrained"});
}

bool is_of_file(const Frame& frame, Words endings) {
  return std::ranges::any_of(endings, [&](auto ending) { return frame.file.ends_with(ending); });
}

bool innermost_is_of_file(std::string_view stack, Words endings) {
  const std::vector<Frame> frames = frames_of(before(stack, "\n"));
  return !frames.empty() && is_of_file(frames.front(), endings);
}

}  // namespace

std::optional<std::string_view> frames_inside(std::string_view loops, std::string_view stack) {
  const std::vector<Frame> frames = frames_of(stack);
  for (const Frame& frame : std::views::reverse(frames)) {
    if (is_in_loop(frame, loops)) return stack.substr(0, frame.file.data() - stack.data());
  }
  return std::nullopt;
}

trace::Role pause_named_in(std::string_view stack) {
  const std::vector<Frame> frames = frames_of(stack);
  // Inside a pass, a checkpoint is of activations, and `save_for_backward` writes no file.
  const bool is_in_pass = std::ranges::any_of(
      frames, [](const Frame& frame) { return is_named(frame, {"forward", "backward"}); });
  for (const Frame& frame : frames) {
    if (is_named(frame, {"train", "training"})) continue;
    if (is_named(frame, {"eval", "evaluate", "evaluation", "validation"}) ||
        (is_named(frame, {"validate", "test"}) && is_about_model(frame)))
      return trace::Role::evaluation;
    if (!is_in_pass && (is_named(frame, {"checkpoint", "ckpt"}) ||
                        (is_named(frame, {"save"}) && is_about_model(frame))))
      return trace::Role::checkpoint;
  }
  return trace::Role::none;
}

bool is_in_debugger(std::string_view stack) {
  return std::ranges::any_of(frames_of(stack), [](const Frame& frame) {
    return (is_of_file(frame, {"/pdb.py", "/code.py", "/IPython/terminal/embed.py"}) &&
            is_named(frame, {"interaction", "interact", "mainloop"})) ||
           (is_of_file(frame, {"/pydevd.py"}) && is_named(frame, {"suspend"}));
  });
}

bool is_in_collective(std::string_view stack) {
  return innermost_is_of_file(stack, {"/torch/distributed/distributed_c10d.py"});
}

bool waits_for_thread(std::string_view stack) {
  return innermost_is_of_file(stack, {"/threading.py", "/selectors.py",
                                      "/torch/futures/__init__.py", "/torch/autograd/graph.py"});
}

}  // namespace stepscope::recorder
