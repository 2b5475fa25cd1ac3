#include "viewer/panels/file_picker.h"

#include <imgui.h>
#include <imgui_stdlib.h>

#include <algorithm>
#include <cstdlib>

#include "analyzer/units.h"
#include "inputs/job.h"
#include "outline/printable.h"
#include "viewer/panels/drawing/widgets.h"

namespace stepscope::viewer {

namespace fs = std::filesystem;
using outline::printable;

std::optional<Paths> draw_recent(std::span<const Paths> recent) {
  std::optional<Paths> clicked;
  for (std::size_t at = 0; at < recent.size(); ++at) {
    if (list_item(static_cast<int>(at), printable(inputs::title_of(recent[at])), false))
      clicked = recent[at];
    if (ImGui::IsItemHovered()) tooltip(printable(recent[at].front().string()));
  }
  return clicked;
}

void FilePicker::enter(const fs::path& folder) {
  folder_ = (folder / "").lexically_normal();
  typed_ = folder_.string();
  entries_.clear();
  chosen_.clear();
  std::error_code error;
  for (fs::directory_iterator at{folder_, error}; !error && at != fs::end(at);
       at.increment(error)) {
    if (at->path().filename().native().starts_with('.')) continue;
    std::error_code dangling;
    const bool is_file = at->is_regular_file(dangling);
    if (is_file || at->is_directory(dangling)) {
      entries_.push_back(
          {is_file, at->path(), is_file ? static_cast<std::int64_t>(at->file_size(dangling)) : 0});
    }
  }
  std::ranges::sort(entries_);
  problem_ = error ? error.message() : "";
}

fs::path FilePicker::typed_path() const {
  const char* home = std::getenv("HOME");
  const bool is_at_home = home != nullptr && (typed_ == "~" || typed_.starts_with("~/"));
  return folder_ / (is_at_home ? home + typed_.substr(1) : typed_);
}

std::optional<Paths> FilePicker::follow_typed() {
  const fs::path path = typed_path();
  if (std::error_code unknown; !fs::is_directory(path, unknown)) return Paths{path};
  enter(path);
  return std::nullopt;
}

void FilePicker::choose(std::size_t entry) {
  const ImGuiIO& io = ImGui::GetIO();
  if (io.KeyShift && !chosen_.empty()) {
    const std::size_t last = std::max(entry, *chosen_.rbegin());
    for (std::size_t at = std::min(entry, *chosen_.begin()); at <= last; ++at) chosen_.insert(at);
  } else if (!io.KeyCtrl) {
    chosen_ = {entry};
  } else if (!chosen_.insert(entry).second) {
    chosen_.erase(entry);
  }
}

std::optional<Paths> FilePicker::draw_entries() {
  paragraph(problem_, theme().alert);
  std::optional<std::size_t> opened;
  ImGuiListClipper clipper;
  for (clipper.Begin(static_cast<int>(entries_.size())); clipper.Step();) {
    for (int at = clipper.DisplayStart; at < clipper.DisplayEnd; ++at) {
      const auto& [is_file, path, bytes] = entries_[at];
      if (!list_item(at, printable(path.filename().string()) + (is_file ? "" : "/"),
                     chosen_.contains(at), is_file ? analyzer::format_bytes(bytes) : "")) {
        continue;
      }
      choose(at);
      if (ImGui::IsMouseDoubleClicked(ImGuiMouseButton_Left)) opened = at;
    }
  }
  if (!opened) return std::nullopt;
  const Entry entry = entries_[*opened];
  if (entry.is_file) return Paths{entry.path};
  enter(entry.path);
  return std::nullopt;
}

std::optional<Paths> FilePicker::draw_buttons() {
  std::optional<Paths> paths;
  if (ImGui::Button(chosen_.empty() && typed_ == folder_ ? "Open this folder" : "Open")) {
    paths = chosen_.empty() ? Paths{typed_path()} : Paths{};
    for (const std::size_t at : chosen_) paths->push_back(entries_[at].path);
  }
  ImGui::SameLine();
  if (ImGui::Button("Cancel") || ImGui::IsKeyPressed(ImGuiKey_Escape)) ImGui::CloseCurrentPopup();
  ImGui::SameLine();
  text("Several files, or a folder, are the ranks of one job.", theme().faint);
  return paths;
}

std::optional<Paths> FilePicker::draw(bool opens, std::span<const Paths> recent) {
  if (opens) {
    std::error_code unknown;
    enter(folder_.empty() ? fs::current_path(unknown) : folder_);
    ImGui::OpenPopup("Open a trace");
  }
  const ImGuiViewport& window = *ImGui::GetMainViewport();
  ImGui::SetNextWindowPos(window.GetCenter(), ImGuiCond_Always, {0.5F, 0.5F});
  ImGui::SetNextWindowSize({std::min(em(48), window.Size.x), std::min(em(30), window.Size.y)});
  std::optional<Paths> paths;
  if (!ImGui::BeginPopupModal("Open a trace", nullptr, ImGuiWindowFlags_NoResize)) return paths;
  const auto offer = [&](std::optional<Paths> chosen) {
    if (chosen) paths = std::move(chosen);
  };

  if (ImGui::Button("Up")) enter(folder_ / "..");
  ImGui::SameLine();
  ImGui::SetNextItemWidth(-1);
  if (ImGui::IsWindowAppearing()) ImGui::SetKeyboardFocusHere();
  if (ImGui::InputText("##path", &typed_,
                       ImGuiInputTextFlags_EnterReturnsTrue | ImGuiInputTextFlags_AutoSelectAll)) {
    offer(follow_typed());
  }
  const float height = -ImGui::GetFrameHeightWithSpacing();
  if (!recent.empty()) {
    {
      const Pane pane{"recent", {em(14), height}, ImGuiChildFlags_Borders};
      text("Recent", theme().faint);
      offer(draw_recent(recent));
    }
    ImGui::SameLine();
  }
  {
    const Pane pane{"entries", {0, height}, ImGuiChildFlags_Borders};
    offer(draw_entries());
  }
  offer(draw_buttons());
  if (paths) ImGui::CloseCurrentPopup();
  ImGui::EndPopup();
  return paths;
}

}  // namespace stepscope::viewer
