#include "collector/sampler/stack_text.h"

#include <algorithm>
#include <ranges>

namespace stepscope::sampler {
namespace {

constexpr std::size_t most_inner_frames = 192;
constexpr std::size_t most_outer_frames = 64;

// All that these two call is our own work, in whatever library it is done.
bool begins_own_work(const Code& code) {
  return code.name().ends_with("attempt") || code.name() == "_react_safely";
}

// It spends its time in the function that it wraps, which has no frame if it is native.
bool is_wrapper(const Code& code) { return code.name().ends_with("stepscope_hook"); }

void append(const Frame& frame, std::string& text) {
  if (!text.empty()) text += '\n';
  text.append(frame.code->file()).append("(").append(std::to_string(frame.line));
  text.append("): ").append(frame.code->name());
}

}  // namespace

void write_stack(std::span<const Frame> frames, std::string_view own_folder, std::string& text) {
  const auto is_own = [&](const Frame& frame) {
    return !own_folder.empty() && frame.code->file().starts_with(own_folder);
  };
  text.clear();
  if (frames.empty()) return;
  std::size_t first = 0;
  for (std::size_t at = 0; at < frames.size(); ++at) {
    if (begins_own_work(*frames[at].code) && is_own(frames[at])) first = at;
  }
  if (first > 0 || (is_own(frames[0]) && !is_wrapper(*frames[0].code)))
    append(*std::ranges::find_if(frames, is_own), text);
  for (std::size_t at = first; at < frames.size(); ++at) {
    if (at - first == most_inner_frames && frames.size() - at > most_outer_frames + 1) {
      text += "\n<deep stack>(1): more frames";
      at = frames.size() - most_outer_frames;
    }
    if (!is_own(frames[at])) append(frames[at], text);
  }
}

bool is_called_by_collector(std::span<const Frame> frames) {
  return std::ranges::any_of(
      frames, [](const Frame& frame) { return frame.code->name().ends_with("__del__"); });
}

std::string name_of_thread(std::span<const Frame> frames) {
  for (const Frame& frame : std::views::reverse(frames)) {
    if (!frame.code->file().ends_with("/threading.py")) return frame.code->name();
  }
  return {};
}

}  // namespace stepscope::sampler
