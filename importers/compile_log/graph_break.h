#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stepscope::importers::compile_log {

// Gathers what a message about a graph break says, a line at a time, in any version's wording.
class GraphBreak {
 public:
  // Empty unless such a message starts in the line.
  static std::optional<GraphBreak> starting_in(std::string_view line);

  void read(std::string_view line);

  // As "FILE:LINE". The first is what the message announces, which may be within PyTorch.
  const std::string& announced_place() const { return announced_place_; }
  const std::string& place() const { return place_.empty() ? announced_place_ : place_; }
  // The one that holds place(). A message that repeats an earlier one does not name it.
  const std::string& function() const { return function_; }
  const std::string& cause() const { return cause_; }
  // The one about Tensor.item() needs no setting. Its stack comes under a second heading.
  bool is_warning() const { return is_warning_; }

 private:
  void read_frame(std::string_view frame);
  void read_cause(std::string_view text);

  std::string announced_place_;
  std::string place_;
  std::string function_;
  std::string cause_;
  bool is_warning_ = false;
  bool awaits_cause_ = false;
  bool is_past_user_stack_ = false;
};

// The first line of an exception's message, without the quotes and the type around it.
std::string cause_of_break(std::string_view message);

}  // namespace stepscope::importers::compile_log
