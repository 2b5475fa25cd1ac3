#include "cli/record/arguments.h"

#include <stdexcept>

#include "analyzer/ending/job_ending.h"
#include "cli/console.h"
#include "cli/quantities.h"
#include "cli/record/tell_hang.h"
#include "dialects/find_dialect.h"

namespace stepscope::cli {
namespace {

constexpr double default_overhead = 0.01;

std::size_t spool_bytes_of(std::int64_t mebibytes) {
  constexpr std::int64_t least = spool::min_bytes >> 20;
  constexpr std::int64_t most = spool::max_bytes >> 20;
  if (mebibytes < least || mebibytes > most) {
    throw std::invalid_argument{"--spool-mb: " + std::to_string(mebibytes) + " is not between " +
                                std::to_string(least) + " and " + std::to_string(most)};
  }
  return mebibytes << 20;
}

int sample_rate_of(std::int64_t hertz) {
  if (hertz < 0 || hertz > sampler::highest_rate_hz) {
    throw std::invalid_argument{"--sample-rate: " + std::to_string(hertz) +
                                " is not between 0 and " +
                                std::to_string(sampler::highest_rate_hz)};
  }
  return static_cast<int>(hertz);
}

recorder::HangOptions hang_options_of(const std::optional<std::string>& hang_after) {
  constexpr std::int64_t shortest_ns = 200'000'000;
  if (hang_after == "never") return {};
  recorder::HangOptions options{.verdict_command = {"/proc/self/exe", std::string{tell_hang_word}}};
  if (!hang_after) return options;
  options.patience_ns = parse_duration_ns(*hang_after, "--hang-after");
  if (options.patience_ns < shortest_ns)
    throw std::invalid_argument{"--hang-after takes 200ms or more, or never"};
  return options;
}

}  // namespace

void RecordArguments::declare(Arguments& arguments) {
  arguments.add(options_.output, {"-o,--output",
                                  "The trace to write, or a FOLDER/ that the nodes of a job share. "
                                  "%h, %p, %r and %t stand for host, pid, rank and time. By "
                                  "default, a new name in this folder.",
                                  "TRACE"});
  arguments.add(options_.force,
                {"--force", "Replace TRACE if it exists, and do not move it to a numbered name."});
  declare_limits(arguments);
  arguments.add(options_.step_range, {"--step-range",
                                      "Make each NVTX or probe range of this name a step. A "
                                      "number may follow the name, and * and ? are wildcards.",
                                      "NAME"});
  arguments.add(
      sample_rate_,
      {"--sample-rate", "Samples of each thread's Python stack a second (default 100); 0 for none.",
       "HZ"});
  arguments.add(hang_after_,
                {"--hang-after",
                 "Tell who the job waits for after so long without progress, or never. By default "
                 "after ten times the slowest step, and 10s at least.",
                 "DURATION"});
  arguments.add(options_.leaves_gpu_untraced,
                {"--no-gpu", "Leave the GPU untraced, and CUPTI free for another profiler."});
  arguments.add(options_.keeps_arguments,
                {"--keep-arguments",
                 "Store each process's arguments, secrets included. By default a trace has only "
                 "the program and its script or module."});
  arguments.add(spool_mb_,
                {"--spool-mb", "The buffer of each main process, in MiB (default 64).", "N"});
}

void RecordArguments::declare_limits(Arguments& arguments) {
  arguments.add(has_all_detail_,
                {"--all-detail", "Keep detail for every step, whatever it costs."});
  arguments.add(overhead_, {"--overhead",
                            "Keep detail for as many steps as this pays for (default 1%), and a "
                            "summary of the others. With 0%, only `capture` gives detail.",
                            "2%"});
  arguments.add(max_size_, {"--max-size",
                            "Beyond this (default 1GB), only the first, latest and slowest "
                            "steps keep their detail.",
                            "SIZE"});
  arguments.add(skip_first_, {"--skip-first", "A schedule: steps before its first cycle.", "N"});
  arguments.add(wait_, {"--wait", "Steps of each cycle without detail.", "N"});
  arguments.add(warmup_, {"--warmup", "Then steps whose detail is thrown away.", "N"});
  arguments.add(active_, {"--active", "Then a window of steps with detail.", "N"});
  arguments.add(repeat_, {"--repeat", "How many cycles (default 0, for ever).", "N"});
}

recorder::RecordOptions RecordArguments::options() const {
  recorder::RecordOptions options = options_;
  options.tell_user = say;
  options.find_dialect = find_dialect;
  options.explain_ending = analyzer::explain_ending;
  if (spool_mb_) options.spool_bytes = spool_bytes_of(*spool_mb_);
  if (sample_rate_) options.sample_rate_hz = sample_rate_of(*sample_rate_);
  options.limits = limits();
  options.hangs = hang_options_of(hang_after_);
  const bool chooses_steps = overhead_ || options.limits.schedule.active > 0;
  if (chooses_steps && !options.step_range.empty()) {
    throw std::invalid_argument{
        "--step-range: the job cannot tell these steps as it runs, so they take no schedule or "
        "--overhead; use --max-size"};
  }
  if (chooses_steps && has_all_detail_) {
    throw std::invalid_argument{
        "--all-detail keeps every step, and a schedule or --overhead only some; give only one"};
  }
  if (!chooses_steps && !has_all_detail_ && options.step_range.empty())
    options.limits.overhead = default_overhead;
  return options;
}

recorder::DetailLimits RecordArguments::limits() const {
  recorder::DetailLimits limits{.schedule = {.skip_first = skip_first_.value_or(0),
                                             .wait = wait_.value_or(0),
                                             .warmup = warmup_.value_or(0),
                                             .active = active_.value_or(0),
                                             .repeat = repeat_.value_or(0)}};
  if (active_ == 0) throw std::invalid_argument{"--active: a window has 1 step or more"};
  if (overhead_) limits.overhead = parse_share(*overhead_, "--overhead");
  if (max_size_) limits.max_bytes = parse_bytes(*max_size_, "--max-size");
  return limits;
}

}  // namespace stepscope::cli
