// The viewer is a program of its own, so that this one needs no OpenGL.
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>

#include "base/error.h"
#include "cli/command.h"

namespace stepscope::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* otherwise = "; `stepscope report INPUT --html FILE` needs none";

// It lies beside this program, or in a package of its own beside the one that pip installed.
fs::path find_viewer() {
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  const bool is_from_wheel = prefix.filename() == "_native";
  const fs::path home =
      is_from_wheel ? prefix.parent_path().replace_filename("stepscope_viewer") : prefix;
  if (fs::path viewer = home / "bin/stepscope-viewer"; fs::exists(viewer)) return viewer;
  const std::string remedy = is_from_wheel
                                 ? "`pip install 'stepscope[viewer]'` adds it, with `--find-links "
                                   "FOLDER` if stepscope came from a folder of wheels"
                                 : "`./dev build` builds it";
  throw std::runtime_error{"the viewer is not installed: " + remedy + otherwise};
}

class ViewCommand final : public Command {
 public:
  About about() const override {
    return {"view", "Open the desktop viewer.", "stepscope view run.sqlite --tab timeline"};
  }

  void declare(Arguments& arguments) override {
    arguments.add(inputs_, {.names = "INPUT",
                            .help = "As for report. With none, the window offers recent files.",
                            .may_be_empty = true});
    arguments.add(tab_, {.names = "--tab",
                         .help = "The tab to start on.",
                         .value_name = "NAME",
                         .choices = {"overview", "timeline", "memory", "operators", "python",
                                     "compiles", "ranks", "compare"}});
    arguments.add(baseline_,
                  {"--baseline", "A run, or its saved JSON report, for the compare tab.", "INPUT"});
    arguments.add(theme_, {.names = "--theme",
                           .help = "For this once.",
                           .value_name = "NAME",
                           .choices = {"dark", "light"}});
    arguments.add(screenshot_, {"--screenshot", "Save a picture of the tab, and exit.", "PNG"});
  }

  int run() override {
    const fs::path viewer = find_viewer();
    std::vector<std::string> words{viewer};
    if (tab_) words.insert(words.end(), {"--tab", *tab_});
    if (baseline_) words.insert(words.end(), {"--baseline", *baseline_});
    if (theme_) words.insert(words.end(), {"--theme", *theme_});
    if (screenshot_) words.insert(words.end(), {"--screenshot", *screenshot_});
    words.emplace_back("--");
    words.insert(words.end(), inputs_.begin(), inputs_.end());

    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (std::string& word : words) pointers.push_back(word.data());
    pointers.push_back(nullptr);
    execv(viewer.c_str(), pointers.data());
    throw Error{viewer,
                std::string{"cannot start the viewer: "} + std::strerror(errno) + otherwise};
  }

 private:
  std::vector<std::string> inputs_;
  std::optional<std::string> tab_;
  std::optional<std::string> baseline_;
  std::optional<std::string> theme_;
  std::optional<std::string> screenshot_;
};

}  // namespace

std::unique_ptr<Command> make_view_command() { return std::make_unique<ViewCommand>(); }

}  // namespace stepscope::cli
