// viewer_frames TRACE: prints the seconds that it takes to open the trace and build its first
// frame. Then, for each zoom from the whole trace to a microsecond, the milliseconds that it takes
// to build a frame of the timeline at the 99th percentile. With --open-only, it opens the overview
// and does no more; with --all-tabs, it then shows each tab once, and prints its name and seconds.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <random>
#include <string_view>

#include "tests/support/headless_gui.h"

namespace {

using stepscope::test::HeadlessGui;
namespace viewer = stepscope::viewer;

constexpr int frames_per_zoom = 300;

double seconds_for(auto&& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Each frame shows another place, so that none finds its events in the cache.
double frame_ms(viewer::App& app, std::int64_t width_ns) {
  viewer::Focus& focus = app.workspace()->focus();
  std::mt19937_64 random;
  std::vector<double> seconds;
  for (int frame = 0; frame < frames_per_zoom; ++frame) {
    const auto start_ns =
        static_cast<std::int64_t>(random() % (focus.document.extent.duration_ns() - width_ns + 1));
    focus.view.show(
        {start_ns, start_ns + width_ns - static_cast<std::int64_t>(random() % (width_ns / 10))});
    focus.view.arrive();
    seconds.push_back(seconds_for([&] { HeadlessGui::frame(app); }));
  }
  std::ranges::sort(seconds);
  return 1000 * seconds[frames_per_zoom * 99 / 100 - 1];
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const bool only_opens = argc > 2;
  const HeadlessGui gui{{1920, 1080}};
  viewer::App app{{}, "", only_opens ? viewer::Tab::overview : viewer::Tab::timeline};
  const double open_seconds = seconds_for([&] {
    app.open({argv[1]});
    app.finish_loading();
    HeadlessGui::frame(app);
  });
  if (app.workspace() == nullptr) {
    std::cerr << app.error() << '\n';
    return 2;
  }
  std::cout << open_seconds << '\n';
  if (only_opens && std::string_view{argv[2]} == "--all-tabs") {
    for (std::size_t tab = 0; tab < stepscope::trace::count_of<viewer::Tab>; ++tab) {
      app.workspace()->focus().tab = static_cast<viewer::Tab>(tab);
      std::cout << stepscope::trace::name_of(static_cast<viewer::Tab>(tab)) << ' '
                << seconds_for([&] { HeadlessGui::frame(app); }) << '\n';
    }
  }
  if (only_opens) return 0;
  ImGui::GetIO().AddMousePosEvent(900, 200);
  for (std::int64_t width_ns = app.workspace()->focus().document.extent.duration_ns();
       width_ns >= 1000; width_ns /= 3) {
    std::cout << frame_ms(app, width_ns) << '\n';
  }
}
