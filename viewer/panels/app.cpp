#include "viewer/panels/app.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analyzer/units.h"
#include "inputs/job.h"
#include "outline/printable.h"
#include "viewer/panels/drawing/widgets.h"
#include "viewer/panels/help.h"

namespace stepscope::viewer {
namespace {

using outline::printable;

// With Ctrl, even while a text box or a dialogue has the keys.
bool is_commanded(ImGuiKeyChord keys) { return ImGui::IsKeyChordPressed(ImGuiMod_Ctrl | keys); }

// Leaves the cursor so that a column of that width is in the middle of the window.
ImVec2 centre_column(float width) {
  const ImVec2 room = ImGui::GetContentRegionAvail();
  width = std::min(width, room.x);
  ImGui::SetCursorPos(ImGui::GetCursorPos() + ImVec2{(room.x - width) / 2, room.y * 0.25F});
  return {width, 0};
}

}  // namespace

App::App(Settings settings, std::filesystem::path settings_file, Tab first_tab)
    : settings_{std::move(settings)},
      settings_file_{std::move(settings_file)},
      first_tab_{first_tab} {}

void App::change_settings(auto change) {
  change(settings_);
  if (settings_file_.empty()) return;
  // Another window may have changed them since, and an option may have overridden ours.
  Settings saved = load_settings(settings_file_);
  change(saved);
  save_settings(saved, settings_file_);
}

void App::open(Paths inputs, std::filesystem::path baseline) {
  cancel_loading();
  error_.clear();
  note_.clear();
  loading_ = std::make_unique<Loading>(std::move(inputs), Loading::Wanted{}, std::move(baseline));
}

void App::cancel_loading() {
  if (!loading_) return;
  loading_->cancel();
  cancelled_.push_back(std::move(loading_));
}

void App::stop_following() {
  if (!follower_ || !follower_->is_reading()) return;
  cancelled_.push_back(follower_->abandon());
  cancelled_.back()->cancel();
}

void App::follow_trace() {
  if (!follower_ || ImGui::IsAnyMouseDown()) return;
  Loading::Result result = follower_->poll(workspace_->focus());
  if (!result.error.empty()) error_ = printable(result.error);
  if (!result.document) return;
  auto newer = std::make_unique<Workspace>(std::move(result.document), Tab::overview);
  newer->focus().take_over(workspace_->focus());
  workspace_ = std::move(newer);
}

void App::finish_loading() {
  if (!loading_) return;
  const std::unique_ptr<Loading> done = std::move(loading_);
  Loading::Result result = done->take();
  error_ = printable(result.error);
  if (!result.document) return;
  note_ = printable(result.note);
  if (!result.baseline && workspace_) result.baseline = workspace_->focus().baseline;
  if (workspace_ && workspace_->focus().tab == Tab::compare) first_tab_ = Tab::compare;
  workspace_ = std::make_unique<Workspace>(std::move(result.document),
                                           std::exchange(first_tab_, Tab::overview));
  workspace_->focus().baseline = std::move(result.baseline);
  stop_following();
  follower_.emplace(done->inputs());
  ++opened_count_;
  change_settings([&](Settings& settings) { settings.remember(done->inputs()); });
}

void App::shut_down() {
  stop_following();
  cancel_loading();
  for (const auto& loading : cancelled_) loading->is_done(std::chrono::seconds{2});
}

std::string App::title() const {
  if (loading_) return printable("Opening " + inputs::title_of(loading_->inputs()));
  if (!workspace_) return "stepscope";
  const Focus& focus = workspace_->focus();
  return fmt::format("{} · {} · stepscope", printable(focus.document.title),
                     trace::name_of(focus.tab));
}

void App::prepare(float display_scale) const {
  set_theme(settings_.is_dark, display_scale * settings_.text_scale);
}

void App::follow_keys(Requests& requests) {
  requests.open |= is_commanded(ImGuiKey_O);
  requests.help |= is_pressed(ImGuiKey_F1) || is_pressed(ImGuiMod_Shift | ImGuiKey_Slash);
  wants_to_quit_ |= is_commanded(ImGuiKey_Q);
  float scale = settings_.text_scale;
  if (is_commanded(ImGuiKey_Equal) || is_commanded(ImGuiMod_Shift | ImGuiKey_Equal) ||
      is_commanded(ImGuiKey_KeypadAdd)) {
    scale *= 1.1F;
  }
  if (is_commanded(ImGuiKey_Minus) || is_commanded(ImGuiKey_KeypadSubtract)) scale /= 1.1F;
  if (is_commanded(ImGuiKey_0)) scale = 1;
  scale = std::clamp(scale, Settings::smallest_text, Settings::largest_text);
  if (scale != settings_.text_scale)
    change_settings([scale](Settings& settings) { settings.text_scale = scale; });
}

void App::draw_top_bar(Requests& requests) {
  const ImGuiStyle& style = ImGui::GetStyle();
  const float width = ImGui::GetWindowWidth();
  const float height = ImGui::GetFrameHeight() + style.WindowPadding.y + em(0.35F);
  ImGui::GetWindowDrawList()->PushClipRectFullScreen();
  fill({{0, 0}, {width, height}}, theme().panel);
  fill({{0, height - 1}, {width, height}}, theme().rule);
  ImGui::GetWindowDrawList()->PopClipRect();

  requests.open |= ImGui::Button("Open");
  ImGui::SameLine(0, em());
  if (workspace_ && !loading_) {
    workspace_->draw_controls();
    ImGui::SameLine(0, em());
    if (const auto& wanted = workspace_->focus().wanted; wanted && is_following()) {
      text(fmt::format("Reading rank {}", wanted->rank), theme().accent);
      ImGui::SameLine(0, em());
    }
    if (follower_ && workspace_->focus().document.is_live()) {
      ImGui::Checkbox("Follow", &follower_->is_on);
      ImGui::SameLine(0, em());
    }
  }
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  const float right = std::max(width - style.WindowPadding.x - em(6.4F), corner.x);
  if (workspace_) {
    draw_label_at_right({corner, {right - em(), corner.y + ImGui::GetFrameHeight()}},
                        printable(workspace_->focus().document.title), theme().faint);
  }
  ImGui::SetCursorScreenPos({right, corner.y});
  if (ImGui::Button(settings_.is_dark ? "Light" : "Dark", {em(3.1F), 0}) || is_pressed(ImGuiKey_T))
    change_settings([is_dark = !settings_.is_dark](Settings& each) { each.is_dark = is_dark; });
  ImGui::SameLine(0, em(0.2F));
  requests.help |= ImGui::Button("Help", {em(3.1F), 0});
  ImGui::SetCursorPosY(height + style.WindowPadding.y);
}

void App::draw_messages() {
  for (std::string* message : {&error_, &note_}) {
    if (message->empty()) continue;
    const ImU32 color = message == &error_ ? theme().alert : theme().faint;
    ImGui::Dummy({em(0.2F), ImGui::GetFrameHeight()});
    fill({ImGui::GetItemRectMin(), ImGui::GetItemRectMax()}, color);
    ImGui::SameLine();
    ImGui::PushID(message);
    const bool is_dismissed = ImGui::Button("Dismiss");
    ImGui::PopID();
    ImGui::SameLine();
    paragraph(*message, color);
    if (is_dismissed) message->clear();
  }
}

void App::draw_progress() {
  const Pane pane{"progress", centre_column(em(26))};
  heading(printable(inputs::title_of(loading_->inputs())));
  text(loading_->is_analyzing() ? "Analyzing" : "Reading", theme().faint);
  ImGui::ProgressBar(static_cast<float>(loading_->progress()), {-1, em(0.4F)}, "");
  if (ImGui::Button("Cancel") || is_pressed(ImGuiKey_Escape)) cancel_loading();
}

void App::draw_welcome(Requests& requests) {
  const Pane pane{"welcome", centre_column(em(26))};
  {
    const FontScope font{Weight::bold, 1.8F};
    text("stepscope");
  }
  paragraph("Drop a trace here, or the folder of a job's ranks.", theme().faint);
  requests.open |= ImGui::Button("Choose a file");
  if (settings_.recent.empty()) return;
  ImGui::Spacing();
  heading("Recent");
  if (auto inputs = draw_recent(settings_.recent)) open(*std::move(inputs));
}

void App::draw() {
  std::erase_if(cancelled_, [](const auto& loading) { return loading->is_done(); });
  if (loading_ && loading_->is_done()) finish_loading();
  if (!loading_) follow_trace();

  ImGui::SetNextWindowPos({});
  ImGui::SetNextWindowSize(ImGui::GetMainViewport()->Size);
  ImGui::PushStyleVar(ImGuiStyleVar_WindowBorderSize, 0);
  ImGui::Begin("stepscope", nullptr,
               ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove |
                   ImGuiWindowFlags_NoScrollWithMouse | ImGuiWindowFlags_NoBringToFrontOnFocus);
  ImGui::PopStyleVar();
  Requests requests;
  follow_keys(requests);
  draw_top_bar(requests);
  draw_messages();
  if (loading_) {
    draw_progress();
  } else if (workspace_) {
    // A new document's widgets must not inherit the sizes, orders and zoom of the last one's.
    ImGui::PushID(opened_count_);
    workspace_->draw();
    ImGui::PopID();
  } else {
    draw_welcome(requests);
  }
  draw_help(requests.help);
  if (auto inputs = picker_.draw(requests.open, settings_.recent)) open(*std::move(inputs));
  ImGui::End();
}

}  // namespace stepscope::viewer
