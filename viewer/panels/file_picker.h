#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "viewer/model/loading.h"

namespace stepscope::viewer {

// Returns the job that was clicked.
std::optional<Paths> draw_recent(std::span<const Paths> recent);

class FilePicker {
 public:
  // Call each frame. `opens` brings it up. Returns what was chosen.
  std::optional<Paths> draw(bool opens, std::span<const Paths> recent);

 private:
  struct Entry {
    bool is_file;
    std::filesystem::path path;
    std::int64_t bytes;

    auto operator<=>(const Entry&) const = default;
  };

  void enter(const std::filesystem::path& folder);
  std::filesystem::path typed_path() const;
  std::optional<Paths> follow_typed();
  std::optional<Paths> draw_entries();
  void choose(std::size_t entry);
  std::optional<Paths> draw_buttons();

  std::filesystem::path folder_;
  std::vector<Entry> entries_;
  std::set<std::size_t> chosen_;
  std::string typed_;
  std::string problem_;
};

}  // namespace stepscope::viewer
