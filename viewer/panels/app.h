// All that is in the window, whatever draws it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "viewer/model/follower.h"
#include "viewer/model/settings.h"
#include "viewer/panels/file_picker.h"
#include "viewer/panels/workspace.h"

namespace stepscope::viewer {

class App {
 public:
  // An empty `settings_file` means that nothing is remembered.
  App(Settings settings, std::filesystem::path settings_file, Tab first_tab);

  void open(Paths inputs, std::filesystem::path baseline = {});
  // Blocks until what is being opened is open, or has failed.
  void finish_loading();
  // Cancels what is being opened, and gives it a moment to remove its temporary files.
  void shut_down();

  // Before ImGui::NewFrame, with the monitor's scale.
  void prepare(float display_scale) const;
  void draw();

  bool is_loading() const { return loading_ != nullptr; }
  bool is_moving() const { return !loading_ && workspace_ && workspace_->is_moving(); }
  // Whether what it shows may change even if no input comes.
  bool is_following() const { return follower_ && follower_->is_busy(workspace_->focus()); }
  bool wants_to_quit() const { return wants_to_quit_; }
  const std::string& error() const { return error_; }
  std::string title() const;
  Workspace* workspace() { return workspace_.get(); }

 private:
  struct Requests {
    bool open = false;
    bool help = false;
  };

  void cancel_loading();
  void stop_following();
  void follow_trace();
  void follow_keys(Requests& requests);
  void draw_top_bar(Requests& requests);
  void draw_messages();
  void draw_progress();
  void draw_welcome(Requests& requests);
  void change_settings(auto change);

  Settings settings_;
  std::filesystem::path settings_file_;
  Tab first_tab_;
  std::unique_ptr<Workspace> workspace_;
  std::optional<Follower> follower_;  // With the workspace.
  std::unique_ptr<Loading> loading_;
  std::vector<std::unique_ptr<Loading>> cancelled_;  // Until their threads have noticed.
  FilePicker picker_;
  std::string error_;
  std::string note_;
  int opened_count_ = 0;
  bool wants_to_quit_ = false;
};

}  // namespace stepscope::viewer
