// Random input, on jobs of odd shapes and in windows of several sizes.
#include <gmock/gmock.h>
#include <imgui_internal.h>

#include <cmath>
#include <random>

#include "tests/support/headless_gui.h"
#include "tests/support/temporary_folder.h"
#include "tests/viewer/sketched_job.h"
#include "trace/store/writer.h"
#include "viewer/panels/drawing/time_axis.h"

namespace stepscope::viewer {
namespace {

using test::HeadlessGui;
using test::TraceSketch;

constexpr std::array jobs{
    +[](trace::Sink& sink) { sketch_job(sink, 1); },
    +[](trace::Sink& sink) { sketch_job(sink, 4); },
    +[](trace::Sink& sink) { sketch_job(sink, 70); },
    +[](trace::Sink& sink) { sketch_sampled_job(sink, __FILE__); },
    +[](trace::Sink& sink) { const TraceSketch nothing_happened{sink}; },
    +[](trace::Sink& sink) { TraceSketch{sink}.span("", 5, 5); },
    +[](trace::Sink& sink) { TraceSketch{sink}.step(-3, 0, 0); },
    +[](trace::Sink& sink) { TraceSketch{sink}.memory({.bytes = 0}); },
    +[](trace::Sink& sink) {
      sketch_job(sink, 1);
      TraceSketch{sink, {.rank = 9, .clock_base_ns = 1'700'000'000'000'000'000}}.on_gpu("k", 0, 9);
    },
    +[](trace::Sink& sink) {
      TraceSketch job{sink};
      sketch_step(job, 0, 0);
      sink.add(trace::Step{.number = 1,
                           .start_ns = ms,
                           .duration_ns = ms,
                           .source = job.source,
                           .has_detail = false});
      sketch_step(job, 2, 2 * ms);
    },
};
constexpr int job_with_a_gap = jobs.size() - 1;

class Panels : public testing::TestWithParam<int> {
 protected:
  Panels() {
    trace::Writer writer{folder / "run.sqlite", trace::Writer::Mode::bulk};
    jobs.at(GetParam())(writer);
    writer.finish();
    app.open({folder / "run.sqlite"});
    app.finish_loading();
    ImGui::GetIO().ConfigErrorRecoveryEnableAssert = false;
    ImGui::GetCurrentContext()->ErrorCallback = [](ImGuiContext*, void*, const char* message) {
      ADD_FAILURE() << message;
    };
  }

  float up_to(float most) { return std::uniform_real_distribution{0.0F, most}(random); }

  void send_input() {
    static constexpr std::array keys{
        ImGuiKey_W,     ImGuiKey_A,     ImGuiKey_S,         ImGuiKey_D,         ImGuiKey_F,
        ImGuiKey_Z,     ImGuiKey_C,     ImGuiKey_T,         ImGuiKey_LeftArrow, ImGuiKey_RightArrow,
        ImGuiKey_Enter, ImGuiKey_Slash, ImGuiKey_DownArrow, ImGuiKey_Escape,    ImGuiKey_F1};
    ImGuiIO& io = ImGui::GetIO();
    const ImGuiKey key = keys.at(random() % keys.size());
    switch (random() % 12) {
      case 0: io.AddMouseWheelEvent(0, up_to(20) - 7); break;
      case 1: io.AddInputCharacter('m'); break;
      case 2: io.AddKeyEvent(ImGuiMod_Shift, random() % 4 == 0); break;
      case 3: io.AddMouseButtonEvent(static_cast<int>(random() % 2), random() % 3 == 0); break;
      case 4:
      case 5:
        io.AddKeyEvent(key, true);
        io.AddKeyEvent(key, false);
        break;
      case 6:
      case 7:
        io.AddMouseButtonEvent(0, true);
        io.AddMouseButtonEvent(0, false);
        break;
      // Below the top bar, whose file picker would wander the disk.
      default:
        io.AddMousePosEvent(up_to(io.DisplaySize.x),
                            50 + up_to(io.DisplaySize.y / 2) * (1 + random() % 2));
        break;
    }
  }

  test::TemporaryFolder folder;
  HeadlessGui gui{{1400, 900}};
  App app{{}, "", Tab::overview};
  std::mt19937 random{static_cast<std::uint32_t>(GetParam())};
};

bool has_finite_vertices(const ImDrawData& frame) {
  return std::ranges::all_of(frame.CmdLists, [](const ImDrawList* list) {
    return std::ranges::all_of(list->VtxBuffer, [](const ImDrawVert& vertex) {
      return std::isfinite(vertex.pos.x) && std::isfinite(vertex.pos.y);
    });
  });
}

TEST_P(Panels, StaySoundUnderRandomInputAndThenComeToRest) {
  ASSERT_NE(app.workspace(), nullptr) << app.error();
  for (const ImVec2 size : {ImVec2{1400, 900}, ImVec2{800, 1200}, ImVec2{480, 320}}) {
    ImGui::GetIO().DisplaySize = size;
    for (int frame = 0; frame < 900; ++frame) {
      if (frame % 30 == 0)
        app.workspace()->focus().tab = static_cast<Tab>(frame % 60 == 0 ? 1 : frame / 60 % 7);
      send_input();
      const ImDrawData& drawn = HeadlessGui::frame(app);
      ASSERT_TRUE(frame % 10 != 0 || has_finite_vertices(drawn)) << frame;
    }
  }
  ImGui::GetIO().ClearEventsQueue();
  ImGui::GetIO().ClearInputKeys();
  for (int frame = 0; frame < 200; ++frame) HeadlessGui::frame(app);
  EXPECT_FALSE(app.is_moving());
}

class PanelsOfAJob : public Panels {};

TEST_P(PanelsOfAJob, GiveNoTwoWidgetsOneIdentity) {
  for (std::size_t tab = 0; tab < trace::count_of<Tab>; ++tab) {
    app.workspace()->focus().tab = static_cast<Tab>(tab);
    for (int y = 0; y < 900; y += 15) {
      ImGui::GetIO().AddMousePosEvent(y % 2 == 0 ? 100 : 900, static_cast<float>(y));
      for (int frame = 0; frame < 2; ++frame) HeadlessGui::frame(app);
      ASSERT_LE(ImGui::GetCurrentContext()->HoveredIdPreviousFrameItemCount, 1) << tab << ' ' << y;
    }
  }
}

TEST_P(PanelsOfAJob, StaySoundAsAWindowShrinksAroundASelection) {
  Focus& focus = app.workspace()->focus();
  focus.tab = Tab::timeline;
  focus.range = Interval{0, ms};
  for (int height = 400; height > 0; --height) {
    ImGui::GetIO().DisplaySize.y = static_cast<float>(height);
    ASSERT_TRUE(has_finite_vertices(HeadlessGui::frame(app))) << height;
  }
}

void press(ImGuiKey key, char letter = 0, ImGuiKey modifier = ImGuiKey_None) {
  ImGuiIO& io = ImGui::GetIO();
  if (modifier != ImGuiKey_None) io.AddKeyEvent(modifier, true);
  io.AddKeyEvent(key, true);
  io.AddInputCharacter(letter);
  io.AddKeyEvent(key, false);
  if (modifier != ImGuiKey_None) io.AddKeyEvent(modifier, false);
}

TEST_P(PanelsOfAJob, FollowKeysThatPiledUpDuringASlowFrame) {
  press(ImGuiKey_2, '2');
  press(ImGuiKey_Slash, '/');
  press(ImGuiKey_C, 'c');
  press(ImGuiKey_1, '1');
  press(ImGuiKey_Q, 0, ImGuiMod_Ctrl);
  while (!ImGui::GetCurrentContext()->InputEventsQueue.empty()) HeadlessGui::frame(app);
  const Focus& focus = app.workspace()->focus();
  EXPECT_EQ(focus.search.query(), "c1");
  EXPECT_EQ(focus.tab, Tab::timeline);
  EXPECT_FALSE(focus.shows_critical_path);
  EXPECT_TRUE(app.wants_to_quit());
}

class PanelsWithOrWithoutAGap : public Panels {};

TEST_P(PanelsWithOrWithoutAGap, ShadeOnlyAStepThatLacksDetail) {
  for (const Tab tab : {Tab::timeline, Tab::memory}) {
    app.workspace()->focus().tab = tab;
    for (int frame = 0; frame < 3; ++frame) HeadlessGui::frame(app);
    float left = FLT_MAX;
    float right = 0;
    for (const ImDrawList* list : HeadlessGui::frame(app).CmdLists) {
      for (const ImDrawVert& vertex : list->VtxBuffer) {
        const bool is_below_legend = vertex.pos.y > 300;
        if (vertex.col != shade_color() || !is_below_legend) continue;
        left = std::min(left, vertex.pos.x);
        right = std::max(right, vertex.pos.x);
      }
    }
    const float share = std::max(right - left, 0.0F) / ImGui::GetIO().DisplaySize.x;
    EXPECT_NEAR(share, GetParam() == job_with_a_gap ? 0.25 : 0, 0.1) << trace::name_of(tab);
  }
}

INSTANTIATE_TEST_SUITE_P(OneRank, PanelsWithOrWithoutAGap, testing::Values(0, job_with_a_gap));
INSTANTIATE_TEST_SUITE_P(FourRanks, PanelsOfAJob, testing::Values(1));
INSTANTIATE_TEST_SUITE_P(Sampled, PanelsOfAJob, testing::Values(2));
INSTANTIATE_TEST_SUITE_P(Jobs, Panels, testing::Range(0, static_cast<int>(jobs.size())));

}  // namespace
}  // namespace stepscope::viewer
