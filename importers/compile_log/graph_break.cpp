#include "importers/compile_log/graph_break.h"

#include "importers/compile_log/text.h"

namespace stepscope::importers::compile_log {
namespace {

bool is_in_pytorch(std::string_view place) {
  return contains(place, "/torch/") || contains(place, "\\torch\\");
}

}  // namespace

std::string cause_of_break(std::string_view message) {
  message = trimmed(before(trimmed(message), "\n"));
  take(message, "Unsupported: ");
  if (message.size() > 1 && message.starts_with('\'') && message.ends_with('\'')) {
    message = message.substr(1, message.size() - 2);
  }
  return clipped(message);
}

std::optional<GraphBreak> GraphBreak::starting_in(std::string_view line) {
  std::string_view rest = trimmed(after(line, "Graph break").value_or(""));
  GraphBreak found;
  if (rest.starts_with('(')) rest = after(rest, ") ").value_or("");
  if (take(rest, "in user code at ")) {
    if (!is_place(rest)) return std::nullopt;
    found.announced_place_ = clipped(rest);
  } else if (take(rest, "from `")) {
    found.cause_ = clipped(before(rest, "`"));
    found.is_warning_ = true;
  } else if (rest.starts_with(": torch.compile cannot properly resume")) {
    found.cause_ = "a break that cannot be resumed from, so that the function runs uncompiled";
  } else if (const auto stack = after(rest, " from user code at"); stack && take(rest, ":")) {
    const std::string_view cause = trimmed(before(rest, " from user code at"));
    if (cause != "skip:") found.cause_ = cause_of_break(cause);
    found.read(*stack);
  } else {
    return std::nullopt;
  }
  return found;
}

void GraphBreak::read(std::string_view line) {
  line = trimmed(line);
  if (line.empty()) return;
  if (take(line, "File \"")) {
    if (!is_past_user_stack_) read_frame(line);
  } else if (line.starts_with("Traceback (most recent") || line.starts_with("Stack (most recent")) {
    is_past_user_stack_ = true;
  } else if (take(line, "Graph Break Reason:") || take(line, "Reason:") || awaits_cause_) {
    read_cause(line);
  } else if (line.starts_with("torch._dynamo.exc.")) {
    read_cause(after(line, ": ").value_or(""));
  }
}

// `train.py", line 10, in forward`. The innermost frame comes last.
void GraphBreak::read_frame(std::string_view frame) {
  std::string_view rest = after(frame, "\", line ").value_or("");
  const auto line = take_number(rest);
  const std::string_view file = before(frame, "\", line ");
  if (!line || !take(rest, ", in ") || (is_in_pytorch(file) && !place_.empty())) return;
  place_ = clipped(file) + ':' + std::to_string(*line);
  function_ = clipped(rest);
}

void GraphBreak::read_cause(std::string_view text) {
  if (!cause_.empty()) return;
  // A line that ends in a colon only introduces the cause.
  awaits_cause_ = text.ends_with(':');
  if (!awaits_cause_) cause_ = cause_of_break(text);
}

}  // namespace stepscope::importers::compile_log
