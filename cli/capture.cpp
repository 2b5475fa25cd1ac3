#include "collector/recorder/policy/capture.h"

#include <fmt/format.h>

#include <iostream>
#include <stdexcept>

#include "base/error.h"
#include "cli/command.h"
#include "cli/console.h"
#include "collector/recorder/files/job_traces.h"
#include "inputs/growing_job.h"

namespace stepscope::cli {
namespace {

void require_within(std::string_view option, std::int64_t value, std::int64_t most) {
  if (value < 1 || value > most)
    throw std::invalid_argument{fmt::format("{}: {} is not between 1 and {}", option, value, most)};
}

// Of a folder's traces and of a trace's numbered peers, some may have ended.
std::vector<recorder::Capture::Trace> traces_for(const std::vector<std::string>& inputs) {
  std::vector<recorder::Capture::Trace> traces;
  for (const std::filesystem::path input : inputs) {
    std::error_code unknown;
    const bool is_folder = std::filesystem::is_directory(input, unknown);
    if (!is_folder && inputs.size() > 1) {
      traces.push_back({input});
      continue;
    }
    const auto files =
        is_folder ? inputs::files_of({&input, 1}) : recorder::numbered_peers_of(input);
    if (files.empty()) throw Error{input, "this folder holds no trace"};
    for (const auto& file : files) traces.push_back({file, false});
  }
  return traces;
}

class CaptureCommand final : public Command {
 public:
  About about() const override {
    return {"capture", "Ask a running recording for some steps in full detail.",
            "stepscope capture run.sqlite --steps 20 --wait"};
  }

  void declare(Arguments& arguments) override {
    arguments.add(traces_,
                  {"TRACE", "What `record` is writing, on any host: files, or a job's folder."});
    arguments.add(steps_,
                  {.names = "--steps", .help = "How many.", .value_name = "N", .required = true});
    arguments.add(
        first_,
        {"--from", "The first step's number. By default, the next that all ranks can reach.", "N"});
    arguments.add(waits_,
                  {"--wait", "Wait for the steps, and fail unless the trace has their detail."});
  }

  int run() override {
    const std::int64_t count = steps_.value_or(0);
    require_within("--steps", count, spool::Request::most_steps);
    if (first_) require_within("--from", *first_, spool::Request::latest_first);
    recorder::Capture capture{traces_for(traces_), say};
    const trace::StepRange steps = capture.ask(count, first_);
    // As `report --steps` takes them.
    std::cout << steps.first << ':' << steps.last << '\n';
    flush_results();
    say(fmt::format("steps {} to {} will have full detail", steps.first, steps.last));
    if (waits_) capture.wait_for(steps);
    return 0;
  }

 private:
  std::vector<std::string> traces_;
  std::optional<std::int64_t> steps_;
  std::optional<std::int64_t> first_;
  bool waits_ = false;
};

}  // namespace

std::unique_ptr<Command> make_capture_command() { return std::make_unique<CaptureCommand>(); }

}  // namespace stepscope::cli
