#include <stdexcept>

#include "cli/command.h"
#include "cli/console.h"
#include "collector/recorder/record_command.h"
#include "importers/dialects.h"

namespace stepscope::cli {
namespace {

std::size_t spool_bytes_of(std::int64_t mebibytes) {
  constexpr std::int64_t least = spool::min_bytes >> 20;
  constexpr std::int64_t most = spool::max_bytes >> 20;
  if (mebibytes < least || mebibytes > most) {
    throw std::invalid_argument{"--spool-mb: " + std::to_string(mebibytes) + " is not between " +
                                std::to_string(least) + " and " + std::to_string(most)};
  }
  return mebibytes << 20;
}

class RecordCommand final : public Command {
 public:
  About about() const override {
    return {"record", "Run a command and record it, child processes included.",
            "stepscope record -o run.sqlite -- ./train --steps 100"};
  }

  void declare(Arguments& arguments) override {
    arguments.add(options_.output, {"-o,--output",
                                    "The trace to write; %h, %p, %r and %t stand for host, pid, "
                                    "rank and time. By default, a new name in this folder.",
                                    "TRACE"});
    arguments.add(options_.force, {"--force", "Replace TRACE if it exists."});
    arguments.add(options_.step_range, {"--step-range",
                                        "Make each NVTX or probe range of this name a step. A "
                                        "number may follow the name, and * and ? are wildcards.",
                                        "NAME"});
    arguments.add(options_.leaves_gpu_untraced,
                  {"--no-gpu", "Leave the GPU untraced, and CUPTI free for another profiler."});
    arguments.add(spool_mb_,
                  {"--spool-mb", "The buffer of each process, in MiB (default 64).", "N"});
    arguments.add_command_line(options_.command, {"COMMAND", "The program and its arguments."});
  }

  int run() override {
    if (spool_mb_) options_.spool_bytes = spool_bytes_of(*spool_mb_);
    return recorder::record_command(options_);
  }

 private:
  recorder::RecordOptions options_{.tell_user = say, .find_dialect = importers::find_dialect};
  std::optional<std::int64_t> spool_mb_;
};

}  // namespace

std::unique_ptr<Command> make_record_command() { return std::make_unique<RecordCommand>(); }

}  // namespace stepscope::cli
