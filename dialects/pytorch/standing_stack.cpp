#include "dialects/pytorch/standing_stack.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace stepscope::inline dialects::pytorch {
namespace {

constexpr auto waiting_code =
    std::to_array<std::string_view>({"torch/distributed/", "torch/nn/parallel/", "torch/cuda/"});

bool waits_for_others(const Frame& frame) {
  return std::ranges::any_of(waiting_code, [&](auto part) { return contains(frame.file, part); });
}

bool is_worker_loop(const Frame& frame) {
  return is_loader_file(frame.file) && frame.function == "_worker_loop";
}

bool is_saving(const Frame& frame) {
  return (frame.file.ends_with("torch/serialization.py") && frame.function == "save") ||
         (contains(frame.file, "torch/distributed/checkpoint/") && frame.function == "save") ||
         (contains(frame.file, "safetensors/") && frame.function == "save_file");
}

}  // namespace

StandingStack read_standing_stack(std::string_view text) {
  StandingStack stack;
  bool is_innermost = true;
  for (; !text.empty(); text = after(text, "\n").value_or("")) {
    const std::string_view line = before(text, "\n");
    const Frame frame = read_frame(line);
    if (line.empty() || frame.code == Code::recorder) continue;
    stack.frames.push_back(line);
    const bool has_users = stack.place.code == Code::users;
    if (!has_users && (frame.code == Code::users || stack.place.file.empty())) stack.place = frame;
    // An operator's Python wrapper says nothing, but its caller does.
    if (is_innermost && !frame.file.empty() && !frame.file.ends_with("torch/_ops.py")) {
      is_innermost = false;
      stack.is_in_collective = waits_for_others(frame);
      stack.is_in_backward = frame.code == Code::backward;
    }
    stack.awaits_batch |= is_loader_file(frame.file) && frame.function.ends_with("_get_data");
    stack.makes_batch |= is_fetch_file(frame.file) || (has_users && is_worker_loop(frame));
    stack.saves_checkpoint |= is_saving(frame);
    if (is_worker_loop(frame)) break;
  }
  return stack;
}

}  // namespace stepscope::inline dialects::pytorch
