// The window on the desktop, through GLFW and OpenGL.
#pragma once

#include <filesystem>

#include "viewer/panels/app.h"
#include "viewer/panels/drawing/gui.h"

struct GLFWwindow;

namespace stepscope::viewer {

class Window {
 public:
  enum class Use : bool { on_screen, screenshot };

  // Throws Error if there is no display or no OpenGL. It starts hidden.
  explicit Window(Use use);
  ~Window();
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  // Until the user closes it. It sleeps while nothing happens.
  void run(App& app);
  void save_screenshot(App& app, const std::filesystem::path& png);

 private:
  // Returns whether there was input for it.
  bool draw_frame(App& app);

  GLFWwindow* handle_;
  Gui gui_;
};

}  // namespace stepscope::viewer
