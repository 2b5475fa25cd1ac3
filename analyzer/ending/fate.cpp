#include "analyzer/ending/fate.h"

#include <algorithm>
#include <csignal>

#include "analyzer/ending/words.h"

namespace stepscope::analyzer {
namespace {

using Kind = trace::Failure::Kind;
using trace::absent;

Fate fate_by_status(const Departure& process) {
  const std::int64_t status = process.exit_status;
  if (process.ending.is_unseen) return Fate::unseen;
  if (status == absent) return process.is_finished ? Fate::exited : Fate::aborted;
  if (status == 0) return Fate::exited;
  if (is_stop(status)) return Fate::stopped;
  if (status == 128 + SIGKILL) return Fate::killed;
  return status == 128 + SIGABRT ? Fate::aborted : Fate::failed;
}

Fate fate_by_failure(const Departure& process, Fate by_status, bool hangs) {
  const trace::Failure& failure = *process.ending.failure;
  const bool has_faulted = by_status == Fate::failed && signal_of(process.exit_status);
  const bool may_be_handled = has_faulted || (by_status == Fate::unseen && !hangs);
  if (!failure.is_final && may_be_handled) return by_status;
  const bool is_handled =
      process.exit_status == 0 || (!failure.is_final && by_status == Fate::exited);
  switch (failure.kind) {
    case Kind::own: return is_handled ? Fate::exited : Fate::failed;
    case Kind::child: return is_handled ? Fate::exited : Fate::lost_child;
    case Kind::peer: return Fate::lost_peer;
    case Kind::timeout: return Fate::timed_out;
    case Kind::stop: return Fate::stopped;
    case Kind::exit: break;
  }
  // Its launcher may stop it while it cleans up, once its victims have ended.
  if (by_status != Fate::stopped && process.exit_status != absent) return by_status;
  if (is_stop(failure.exit_status)) return Fate::stopped;
  if (failure.exit_status > 0) return Fate::failed;
  return by_status == Fate::stopped ? Fate::exited : by_status;
}

// Whether its own words tell how it ended, and no signal has overtaken them.
bool stands_by(const trace::Failure& failure, Fate fate, const Departure& process) {
  if (failure.kind != Kind::exit)
    return failure.is_final || fate != fate_by_status(process) || !signal_of(process.exit_status);
  if (fate == Fate::exited) return true;
  const bool is_as_asked = failure.exit_status == process.exit_status;
  return fate == Fate::failed && (is_as_asked || fate_by_status(process) != Fate::failed);
}

}  // namespace

bool is_stop(std::int64_t exit_status) {
  return std::ranges::count(std::array{SIGTERM, SIGINT, SIGHUP, SIGQUIT}, exit_status - 128) > 0;
}

Suspect suspect(const Departure& process, bool hangs) {
  const Fate by_status = fate_by_status(process);
  Suspect found{.process = &process, .owner = &process, .fate = by_status};
  if (const auto& failure = process.ending.failure) {
    found.fate = fate_by_failure(process, by_status, hangs);
    if (stands_by(*failure, found.fate, process)) found.failure = &*failure;
  }
  // Whoever ended it then was ending the hang.
  if (hangs && process.stood_still && found.is_cause() && found.failure == nullptr)
    found.fate = Fate::stopped;
  // A job may answer Ctrl-C by killing its ranks, or with any status.
  const bool has_exited_badly = by_status == Fate::failed && !signal_of(process.exit_status) &&
                                (found.failure == nullptr || found.failure->kind == Kind::exit);
  if (process.ending.was_asked_to_end &&
      (has_exited_badly || found.fate == Fate::killed ||
       (found.fate == Fate::lost_child && !process.is_launcher))) {
    found.fate = Fate::stopped;
  }
  found.time_ns =
      process.clock_base_ns + (found.failure ? found.failure->time_ns : process.ending.end_ns);
  return found;
}

std::pair<std::int64_t, std::int64_t> progress_of(const Suspect& each) {
  const Departure& process = *each.owner;
  const std::int64_t last_step_ns = process.clock_base_ns + process.ending.last_step_ns;
  return {process.ending.steps, each.time_ns - last_step_ns};
}

bool came_before(const Suspect& one, const Suspect& other, std::int64_t margin_ns) {
  if (one.process->host == other.process->host) return one.time_ns + margin_ns < other.time_ns;
  auto progress = progress_of(one);
  progress.second += margin_ns;
  return progress < progress_of(other);
}

}  // namespace stepscope::analyzer
