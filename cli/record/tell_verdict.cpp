#include "cli/record/tell_verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <thread>

#include "cli/console.h"
#include "collector/probe/spool/launcher.h"
#include "collector/recorder/files/job_traces.h"
#include "collector/recorder/launch/verdict_process.h"
#include "exporters/short_text.h"
#include "inputs/job.h"
#include "trace/store/claim.h"
#include "trace/store/reader.h"

namespace stepscope::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto patience = 10s;
// Whoever has asked the job to end is waiting, and a scheduler may soon follow up with SIGKILL.
constexpr auto patience_after_request = 3s;
constexpr auto patience_with_peers = 5s;
constexpr std::size_t most_listed_traces = 3;

bool is_asked_to_end() {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(std::array{SIGINT, SIGTERM, SIGHUP, SIGQUIT},
                             [&](int number) { return sigismember(&pending, number) == 1; });
}

std::string for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 || std::string_view{"/._-+:@%,"}.find(each) != std::string::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char each : word) quoted += each == '\'' ? R"('\'')" : std::string{each};
  return quoted + '\'';
}

// "run.*.sqlite": what all the names begin and end with.
std::string pattern_of(const std::vector<std::string>& names) {
  std::string start = names.front();
  for (const std::string& name : names)
    start.erase(std::ranges::mismatch(start, name).in1, start.end());
  std::string end = names.front().substr(start.size());
  for (const std::string& name : names) {
    while (!name.substr(start.size()).ends_with(end)) end.erase(0, 1);
  }
  return for_shell(start) + '*' + for_shell(end);
}

std::string report_command(const std::vector<fs::path>& traces) {
  std::vector<std::string> names;
  names.reserve(traces.size());
  for (const fs::path& trace : traces)
    names.push_back(trace.native().starts_with('-') ? "." / trace : trace);
  if (names.size() > most_listed_traces) return "stepscope report " + pattern_of(names);
  std::ranges::transform(names, names.begin(), for_shell);
  return fmt::format("stepscope report {}", fmt::join(names, " "));
}

// Named as the user named the folder.
std::vector<fs::path> traces_of_job(const fs::path& trace) {
  std::vector<fs::path> traces = recorder::traces_of_job(trace);
  for (fs::path& each : traces) each = trace.parent_path() / each.filename();
  return traces;
}

bool speaks_for_job(const fs::path& trace) {
  const auto part = recorder::part_of(trace::sources_in_trace(trace));
  return part && (part->has_all_ranks() || part->ranks.contains(0));
}

bool wait_for_peers(const std::vector<fs::path>& traces) {
  const auto deadline = Clock::now() + patience_with_peers;
  while (std::ranges::any_of(traces, trace::may_be_written)) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(50ms);
  }
  return true;
}

// A recording of a program that never loaded the probe has said so already.
bool has_content(const analyzer::Report& report) {
  return !report.findings.empty() ||
         std::ranges::any_of(report.ranks, [](const analyzer::RankReport& rank) {
           return !rank.steps.empty() || !rank.ops.empty() || !rank.kernels.empty();
         });
}

}  // namespace

void await_verdict(const recorder::RecordedJob& job) {
  // A launcher takes the first rank to end for the first to fail, and waits for it to end the rest.
  const bool is_failed_rank =
      job.wait_status != 0 && spool::placement_from_environment().world_size > 1;
  if (job.trace.empty() || is_failed_rank || is_asked_to_end()) return;

  recorder::VerdictProcess teller{{"/proc/self/exe", std::string{tell_verdict_word}}, job.trace};
  teller.start();
  const auto deadline = Clock::now() + (job.was_asked_to_end ? patience_after_request : patience);
  using Outcome = recorder::VerdictTeller::Outcome;
  Outcome outcome = Outcome::pending;
  while ((outcome = teller.outcome()) == Outcome::pending && Clock::now() < deadline) {
    if (is_asked_to_end()) return;
    std::this_thread::sleep_for(5ms);
  }
  if (outcome == Outcome::told) return;
  say(fmt::format("{}; for that, run: {}",
                  outcome == Outcome::pending
                      ? "the verdict takes longer than is worth waiting here"
                      : "the verdict could not be made here",
                  report_command({job.trace})));
}

int tell_verdict(const fs::path& trace) {
  // Its signals are blocked, so nothing else would end it after a kill of `record`.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (!speaks_for_job(trace)) return 0;
  const std::vector<fs::path> traces = traces_of_job(trace);
  const std::string command = report_command(traces);
  if (!wait_for_peers(traces)) {
    say("other ranks are still running; for the verdict, run: " + command);
    return 0;
  }
  const inputs::Job job{traces};
  const analyzer::Report report =
      job.analyze({.with_timelines = false}, {.extent = trace::Selection::Extent::sample});
  if (!has_content(report)) return 0;
  // One write, so that neither a kill nor another rank's line comes in the middle.
  std::cerr << '\n' + exporters::to_brief_text(report, job.title(), command,
                                               output_style(STDERR_FILENO));
  return 0;
}

}  // namespace stepscope::cli
