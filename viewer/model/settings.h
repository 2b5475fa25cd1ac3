// What the viewer remembers between runs.
#pragma once

#include <filesystem>
#include <vector>

namespace stepscope::viewer {

struct Settings {
  static constexpr float smallest_text = 0.6F;
  static constexpr float largest_text = 2.5F;

  void remember(std::vector<std::filesystem::path> inputs);

  bool is_dark = true;
  float text_scale = 1;
  std::vector<std::vector<std::filesystem::path>> recent;  // Jobs, the latest first.
};

// Empty if the user has no home.
std::filesystem::path settings_path();

// Neither throws: a file that cannot be read gives the defaults, and one that cannot be written
// only means that less is remembered.
Settings load_settings(const std::filesystem::path& path);
void save_settings(const Settings& settings, const std::filesystem::path& path);

}  // namespace stepscope::viewer
