// What the Python stack of a thread that stands still says of its reason.
#pragma once

#include <string_view>
#include <vector>

#include "dialects/pytorch/stacks.h"

namespace stepscope::inline dialects::pytorch {

struct StandingStack {
  // The innermost first. Without our hooks, and without what a loader's worker was forked in.
  std::vector<std::string_view> frames;
  Frame place;  // The innermost frame in the user's code, or else the innermost of all.
  bool is_in_collective = false;  // Or in anything else that waits for ranks or for the GPU.
  bool is_in_backward = false;    // In the engine, which waits there for the gradients' exchange.
  bool awaits_batch = false;      // From a loader's workers.
  bool makes_batch = false;
  bool saves_checkpoint = false;
};

// `text` has one "file(line): function" a line, innermost first.
StandingStack read_standing_stack(std::string_view text);

// The name of the process group that has all ranks.
constexpr std::string_view default_group = "0";

// On a GPU, these run the backward pass while the caller waits.
constexpr bool is_backward_thread(std::string_view name) { return name.starts_with("pt_autograd"); }

}  // namespace stepscope::inline dialects::pytorch
