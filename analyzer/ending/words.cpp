#include "analyzer/ending/words.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <csignal>

#include "analyzer/hang/words.h"
#include "analyzer/ranks/rank_names.h"
#include "analyzer/units.h"
#include "dialects/pytorch/stacks.h"

namespace stepscope::analyzer {
namespace {

using Cause = Crash::Cause;

std::string describe_signal(int number) {
  constexpr auto names = std::to_array<std::pair<int, std::string_view>>({{SIGHUP, "HUP"},
                                                                          {SIGINT, "INT"},
                                                                          {SIGQUIT, "QUIT"},
                                                                          {SIGILL, "ILL"},
                                                                          {SIGTRAP, "TRAP"},
                                                                          {SIGABRT, "ABRT"},
                                                                          {SIGBUS, "BUS"},
                                                                          {SIGFPE, "FPE"},
                                                                          {SIGKILL, "KILL"},
                                                                          {SIGUSR1, "USR1"},
                                                                          {SIGSEGV, "SEGV"},
                                                                          {SIGUSR2, "USR2"},
                                                                          {SIGPIPE, "PIPE"},
                                                                          {SIGALRM, "ALRM"},
                                                                          {SIGTERM, "TERM"},
                                                                          {SIGXCPU, "XCPU"},
                                                                          {SIGXFSZ, "XFSZ"},
                                                                          {SIGSYS, "SYS"}});
  const auto* name = std::ranges::find(names, number, &std::pair<int, std::string_view>::first);
  return name == names.end() ? fmt::format("signal {}", number)
                             : fmt::format("signal {} (SIG{})", number, name->second);
}

std::string name_culprit(const Crash& crash, const CrashSetting& setting) {
  const std::string host = setting.has_hosts && !crash.host.empty() ? " on " + crash.host : "";
  if (crash.is_launcher) return "the launcher" + host;
  if (!crash.rank) return "a process that had no rank yet" + host;
  return setting.has_ranks ? fmt::format("rank {}{}", *crash.rank, host) : "the job";
}

std::string name_process(const Crash& crash) {
  if (crash.loader_worker) return fmt::format("its loader's worker {}", *crash.loader_worker);
  return crash.is_assistant ? fmt::format("its process {}", crash.pid.value_or(0)) : "it";
}

std::string describe_place(const Crash& crash) {
  if (crash.location.empty()) return {};
  const std::string function =
      pytorch::is_top_level(crash.function) ? "" : fmt::format(" in {}()", crash.function);
  return fmt::format("{} at {}{}", crash.is_sampled ? ", and was last seen" : "", crash.location,
                     function);
}

std::string describe_deed(const Crash& crash) {
  const std::int64_t status = crash.exit_status.value_or(0);
  const std::string place = describe_place(crash);
  switch (crash.cause) {
    case Cause::exception: return "raised " + crash.exception + place;
    case Cause::signal:
      return "was killed by " + describe_signal(signal_of(status).value_or(0)) + place;
    case Cause::exit: return fmt::format("exited with status {}{}", status, place);
    case Cause::early_exit:
      if (!crash.exception.empty())
        return fmt::format("caught {}{} and exited", crash.exception, place);
      return fmt::format("{}{} while others still needed it",
                         crash.exit_status ? "exited with status 0" : "ended", place);
    default: return "was killed or crashed" + place;
  }
}

std::string_view hint_at(const Crash& crash, const CrashSetting& setting) {
  if (crash.cause == Cause::early_exit && crash.exception.empty())
    return " All ranks must take the same number of steps, and so need the same number of batches.";
  if (crash.cause != Cause::signal) return {};
  if (crash.exit_status == 128 + SIGKILL)
    return " The usual cause is that the host or the cgroup ran out of memory.";
  if (crash.exit_status == 128 + SIGBUS && crash.loader_worker)
    return " A worker gets that when /dev/shm is full.";
  if (crash.exit_status == 128 + SIGABRT && setting.has_ranks)
    return " Gloo does that when ranks call different collectives or sizes, and NCCL's watchdog "
           "when a rank has waited too long for another.";
  return {};
}

std::string describe_notice(const Crash& crash, const CrashSetting& setting) {
  const bool is_timeout = crash.cause == Cause::timeout;
  std::string text = fmt::format(
      "{}{}.",
      is_timeout ? "A wait for other ranks timed out" : "The connection to a rank was lost",
      describe_place(crash));
  if (crash.suspects.empty()) {
    return text + (is_timeout ? " All ranks waited, so they may have called different collectives."
                              : " No rank failed before that, so the network may have.");
  }
  text += fmt::format(" Suspect {}, which ", name_ranks(crash.suspects));
  if (setting.lacks_ranks) return text + "the trace does not follow to the end.";
  text += is_timeout ? "did not time out" : "noticed nothing";
  if (!crash.suspects_location.empty()) text += " and was last seen at " + crash.suspects_location;
  return text + '.';
}

}  // namespace

std::optional<int> signal_of(std::int64_t exit_status) {
  constexpr std::int64_t last_signal = 64;
  if (exit_status <= 128 || exit_status > 128 + last_signal) return std::nullopt;
  return static_cast<int>(exit_status - 128);
}

void put_into_words(Crash& crash, const CrashSetting& setting) {
  if (crash.is_noticed_only()) {
    crash.summary = describe_notice(crash, setting);
    if (!crash.victims.empty())
      crash.consequence = fmt::format("That ended {}.", name_ranks(crash.victims));
    return;
  }
  const std::string culprit = name_culprit(crash, setting);
  const std::string steps = crash.steps > 0 ? format_count(crash.steps, "step") : "";
  if (setting.has_ranks && !crash.is_launcher) {
    crash.summary = fmt::format("{} first to {} was {}{}",
                                setting.lacks_ranks ? "Of the ranks in the trace, the" : "The",
                                crash.cause == Cause::early_exit ? "leave" : "fail", culprit,
                                steps.empty() ? "" : ", after " + steps);
  } else {
    crash.summary = fmt::format("{} failed{}", culprit, steps.empty() ? "" : " after " + steps);
    crash.summary.front() = static_cast<char>(std::toupper(crash.summary.front()));
  }
  crash.summary +=
      fmt::format(": {} {}.{}", name_process(crash), describe_deed(crash), hint_at(crash, setting));
  if (!crash.victims.empty())
    crash.consequence = fmt::format("Then {} failed or {} stopped.", name_ranks(crash.victims),
                                    crash.victims.size() == 1 ? "was" : "were");
}

}  // namespace stepscope::analyzer
