#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "base/error.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/live_screen.h"
#include "exporters/short_text.h"
#include "importers/foreign_file.h"
#include "inputs/growing_job.h"
#include "inputs/job.h"
#include "outline/printable.h"
#include "outline/running.h"
#include "trace/store/claim.h"

namespace stepscope::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = LiveScreen::Clock;
using Extent = trace::Selection::Extent;

bool has_content(const fs::path& path) {
  std::error_code absent;
  return !fs::is_empty(path, absent) && !absent;
}

// What a reader of a log would not want to wait for.
std::string news_in(const analyzer::Report& report) {
  const bool has_steps =
      std::ranges::any_of(report.ranks, [](const auto& rank) { return !rank.steps.empty(); });
  return fmt::format("{} {} {} {}", report.ranks.size(), has_steps, report.hang != nullptr,
                     report.crash != nullptr);
}

class Watch {
 public:
  explicit Watch(std::vector<fs::path> inputs)
      : inputs_{std::move(inputs)}, title_{inputs::title_of(inputs_)} {}

  // Returns once no recorder is writing the job.
  analyzer::Report follow_to_end() {
    for (;;) {
      const auto start = Clock::now();
      if (has_news()) {
        if (auto report = look()) return *std::move(report);
      }
      const auto end_of_rest = Clock::now() + inputs::rest_after(Clock::now() - start);
      while (Clock::now() < end_of_rest && !has_just_ended())
        screen_.wait_until(std::min(end_of_rest, Clock::now() + 500ms));
    }
  }

 private:
  bool is_running() const { return std::ranges::any_of(files_, trace::may_be_written); }

  bool has_just_ended() const { return was_running_ && !is_running(); }

  bool has_news() {
    const std::size_t version = inputs::version_of(inputs_);
    return std::exchange(version_, version) != version || has_just_ended();
  }

  // The final report, or else nothing, after showing how the job stands.
  std::optional<analyzer::Report> look() {
    std::vector<fs::path> present;
    std::ranges::copy_if(inputs_, std::back_inserter(present), has_content);
    try {
      files_ = inputs::files_of(present);
      // Asked first: recorders that are gone now have written all that they ever will.
      was_running_ = is_running();
      if (present.empty()) {
        show_line("waiting for " + title_);
      } else if (was_running_) {
        show_latest(present);
      } else {
        return read(present, {.extent = Extent::sample});
      }
    } catch (const importers::ForeignFile&) {
      std::error_code unknown;
      const auto is_folder = [&](const fs::path& path) { return fs::is_directory(path, unknown); };
      if (!was_running_ && !std::ranges::all_of(present, is_folder)) throw;
      show_line("waiting for " + title_);
    } catch (const Error& error) {
      if (!was_running_) throw;
      // A file may move or be busy just then.
      version_.reset();
      if (!has_shown_report_ || ++failures_ > 2)
        show_line(std::string{error.what()} + "; trying again");
    }
    return std::nullopt;
  }

  analyzer::Report read(const std::vector<fs::path>& present,
                        const trace::Selection& selection) const {
    const inputs::Job job{present, {.progress = [this](double) { screen_.check_interrupt(); }}};
    return job.analyze({.steps = selection.steps, .with_timelines = false}, selection);
  }

  void show_latest(const std::vector<fs::path>& present) {
    const trace::StepRange steps = inputs::steps_worth_reading(files_);
    const bool is_whole = steps == trace::StepRange{};
    auto report = std::make_shared<analyzer::Report>(
        read(present, {.extent = is_whole ? Extent::sample : Extent::excerpt, .steps = steps}));
    if (report->ranks.empty() && !report->crash) {
      show_line("waiting for the first process of " + title_);
      return;
    }
    outline::drop_signs_of_running(*report);
    const std::string title =
        is_whole ? title_ : fmt::format("{} from step {}", title_, steps.first);
    screen_.show(
        [=](exporters::TerminalStyle style) {
          return exporters::to_running_text(*report, title, style);
        },
        news_in(*report));
    has_shown_report_ = true;
    failures_ = 0;
  }

  void show_line(const std::string& text) {
    screen_.show([=](exporters::TerminalStyle) { return outline::printable(text) + '\n'; }, text);
  }

  std::vector<fs::path> inputs_;
  std::string title_;
  LiveScreen screen_;
  std::vector<fs::path> files_;  // At the latest look.
  std::optional<std::size_t> version_;
  bool was_running_ = false;
  bool has_shown_report_ = false;
  int failures_ = 0;  // In a row.
};

class WatchCommand final : public Command {
 public:
  About about() const override {
    return {"watch", "Show a running job in the terminal, until it ends.",
            "stepscope watch runs/job/"};
  }

  void declare(Arguments& arguments) override {
    arguments.add(traces_,
                  {"TRACE", "What `record` is writing, or will write: a file, or a job's folder."});
  }

  int run() override {
    const inputs::Job job{{traces_.begin(), traces_.end()}};
    if (!job.can_be_read_again())
      throw Error{job.title(), "a pipe cannot be watched; use `report`"};
    const analyzer::Report report = Watch{job.paths()}.follow_to_end();
    std::cout << exporters::to_verdict_text(report, job.title(), output_style());
    flush_results();
    return 0;
  }

 private:
  std::vector<std::string> traces_;
};

}  // namespace

std::unique_ptr<Command> make_watch_command() { return std::make_unique<WatchCommand>(); }

}  // namespace stepscope::cli
