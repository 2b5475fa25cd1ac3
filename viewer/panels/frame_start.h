#pragma once

namespace stepscope::viewer {

// ImGui::NewFrame, but input that has piled up is spread over frames. Each key is then seen with
// the modifiers that it was pressed with, and after what the key before it did.
void start_frame();

}  // namespace stepscope::viewer
