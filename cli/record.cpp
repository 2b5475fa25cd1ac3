#include "cli/command.h"
#include "cli/record/arguments.h"
#include "cli/record/tell_verdict.h"
#include "collector/recorder/launch/job.h"

namespace stepscope::cli {
namespace {

class RecordCommand final : public Command {
 public:
  About about() const override {
    return {"record", "Record a command and its child processes, and print the first findings.",
            "stepscope record -o run.sqlite -- ./train --steps 100"};
  }

  void declare(Arguments& arguments) override {
    shared_.declare(arguments);
    arguments.add(on_window_, {"--on-window",
                               "Write each window as a trace of its own, and run this with the "
                               "file as its last argument.",
                               "COMMAND"});
    arguments.add(is_quiet_, {"--quiet", "Do not end with the headline and the first findings."});
    arguments.add_command_line(command_, {"COMMAND", "The program and its arguments."});
  }

  int run() override {
    recorder::RecordOptions options = shared_.options();
    options.command = command_;
    if (on_window_) {
      options.limits.on_window = [this](const auto& file, const trace::StepRange&) {
        recorder::run_on_file(*on_window_, file);
      };
    }
    const recorder::RecordedJob job = recorder::record_command(options);
    if (!is_quiet_) await_verdict(job);
    return recorder::end_like_job(job.wait_status);
  }

 private:
  RecordArguments shared_;
  std::optional<std::string> on_window_;
  bool is_quiet_ = false;
  std::vector<std::string> command_;
};

}  // namespace

std::unique_ptr<Command> make_record_command() { return std::make_unique<RecordCommand>(); }

}  // namespace stepscope::cli
