// Builds the viewer's frames with no window, and draws them nowhere.
#pragma once

#include <imgui.h>

#include "viewer/panels/app.h"
#include "viewer/panels/drawing/gui.h"
#include "viewer/panels/frame_start.h"

namespace stepscope::test {

class HeadlessGui {
 public:
  explicit HeadlessGui(ImVec2 size) {
    ImGuiIO& io = ImGui::GetIO();
    io.DisplaySize = size;
    io.BackendFlags |=
        ImGuiBackendFlags_RendererHasTextures | ImGuiBackendFlags_RendererHasVtxOffset;
  }

  static const ImDrawData& frame(viewer::App& app) {
    ImGui::GetIO().DeltaTime = 1.0F / 60;
    app.prepare(1);
    viewer::start_frame();
    app.draw();
    ImGui::Render();
    for (ImTextureData* texture : ImGui::GetPlatformIO().Textures) {
      const bool is_unwanted = texture->Status == ImTextureStatus_WantDestroy;
      texture->SetStatus(is_unwanted ? ImTextureStatus_Destroyed : ImTextureStatus_OK);
    }
    return *ImGui::GetDrawData();
  }

 private:
  viewer::Gui gui_;
};

}  // namespace stepscope::test
