#include "viewer/panels/frame_start.h"

#include <imgui_internal.h>

#include <algorithm>
#include <span>
#include <vector>

namespace stepscope::viewer {
namespace {

using Events = std::span<const ImGuiInputEvent>;

bool is_key(const ImGuiInputEvent& event) { return event.Type == ImGuiInputEventType_Key; }
bool is_release(const ImGuiInputEvent& event) { return is_key(event) && !event.Key.Down; }
bool is_text(const ImGuiInputEvent& event) { return event.Type == ImGuiInputEventType_Text; }

// A frame takes one press with the text that it makes, or all that comes before the next key.
Events::iterator end_of_frame(Events events) {
  const auto first = std::ranges::find_if_not(events, is_release);
  if (first != events.end() && is_key(*first))
    return std::find_if_not(first + 1, events.end(), is_text);
  return std::find_if(first, events.end(), is_key);
}

}  // namespace

void start_frame() {
  ImGuiContext& context = *ImGui::GetCurrentContext();
  ImVector<ImGuiInputEvent>& queue = context.InputEventsQueue;
  const Events events{queue.begin(), queue.end()};
  // A text box gets the keys one frame after it has asked for them.
  const auto end = context.NavMoveSubmitted ? events.begin() : end_of_frame(events);
  const std::vector<ImGuiInputEvent> later{end, events.end()};
  queue.shrink(static_cast<int>(end - events.begin()));
  ImGui::NewFrame();
  for (const ImGuiInputEvent& event : later) queue.push_back(event);
}

}  // namespace stepscope::viewer
