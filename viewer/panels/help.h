#pragma once

namespace stepscope::viewer {

// Call each frame. `opens` brings it up.
void draw_help(bool opens);

}  // namespace stepscope::viewer
