// When one rank fails, all do within a moment, and it is often the last to exit: it closes its
// connections as it cleans up. So what a process failed of counts before when. A rank that lost a
// peer, timed out or was told to stop is a victim. Among the rest, times decide on one host, and
// between hosts the steps do, since their clocks may be minutes apart. Where there are only
// victims, the cause is a rank that left quietly, or one of those that never noticed anything.
#include "analyzer/ending/first_failure.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <ranges>
#include <set>

#include "analyzer/ending/fate.h"
#include "analyzer/ending/words.h"
#include "dialects/pytorch/stacks.h"

namespace stepscope::analyzer {
namespace {

using Kind = trace::Failure::Kind;
using trace::absent;

// The recorder sees a process end some time after it has, so ends this close have no order.
constexpr std::int64_t moment_ns = 250'000'000;

// Only newer kernels keep the status of a process that its parent has collected.
void take_statuses_from_parents(std::vector<Departure>& processes) {
  std::map<std::pair<std::string_view, std::int64_t>, std::int64_t> statuses;
  for (const Departure& parent : processes) {
    if (const auto& failure = parent.ending.failure; failure && failure->child_pid != absent)
      statuses[{parent.host, failure->child_pid}] = failure->exit_status;
  }
  for (Departure& process : processes) {
    const auto found = statuses.find({process.host, process.pid});
    if (found != statuses.end() && process.exit_status == absent)
      process.exit_status = found->second;
  }
}

class Inquest {
 public:
  Inquest(std::span<const Departure> processes, bool hangs) {
    for (const Departure& process : processes) {
      const Suspect each = suspect(process, hangs);
      if (process.is_launcher) {
        launchers_.push_back(each);
      } else if (process.assists || process.rank == absent) {
        others_[process.host].push_back(each);
      } else {
        ranks_.push_back(each);
        numbers_.insert(process.rank);
        world_size_ = std::max(world_size_, process.world_size);
      }
    }
    for (Suspect& rank : ranks_) {
      if (rank.fate == Fate::lost_child) blame_child(rank);
    }
  }

  std::optional<Crash> verdict(bool hangs) const {
    if (const auto first = first_cause()) {
      // NCCL's watchdog aborts the ranks that wait for one that has left.
      const auto leaver = first->fate == Fate::aborted ? first_to_leave(*first) : std::nullopt;
      const bool left_early = leaver && leaver->owner->ending.steps < first->owner->ending.steps;
      return describe(left_early ? *leaver : *first);
    }
    const auto witness = earliest(ranks_, &Suspect::has_noticed);
    // No signal makes a rank time out.
    if ((!witness || witness->fate != Fate::timed_out) && was_told_to_stop()) return std::nullopt;
    if (const auto starter = first_without_rank()) return describe(*starter);
    if (const auto launcher = failed_launcher(witness)) return describe(*launcher);
    if (const auto leaver = witness ? first_to_leave(*witness) : std::nullopt)
      return describe(*leaver);
    if (hangs) return std::nullopt;
    if (const auto stopped = stopped_alone(witness)) return describe(*stopped);
    if (witness) return describe(*witness);
    const auto launcher = earliest(launchers_, [](const Suspect& each) {
      return each.is_cause() || each.fate == Fate::lost_child;
    });
    return launcher ? std::optional{describe(*launcher)} : std::nullopt;
  }

 private:
  using Found = std::optional<Suspect>;

  static Found earliest(std::span<const Suspect> suspects, auto is_eligible) {
    Found first;
    for (const Suspect& each : suspects) {
      if (std::invoke(is_eligible, each) && (!first || came_before(each, *first, 0))) first = each;
    }
    return first;
  }

  // A rank that fails because its worker or helper has died stands for that one.
  void blame_child(Suspect& rank) {
    rank.fate = Fate::failed;
    const std::int64_t pid = rank.failure->child_pid;
    for (const Suspect& other : others_[rank.process->host]) {
      if (other.process->pid != pid || other.fate >= Fate::exited) continue;
      // A worker that alone was told to stop is a failure. Then its rank got no such signal.
      const bool is_general = other.fate == Fate::stopped && is_stop(rank.process->exit_status);
      rank = {.process = other.process,
              .owner = rank.process,
              .failure = other.failure,
              .fate = is_general ? Fate::stopped : Fate::failed,
              .time_ns = std::min(rank.time_ns, other.time_ns)};
      return;
    }
  }

  // On one host. A launcher follows a failure with signals at once, and SIGTERM with SIGKILL later.
  static Found first_cause_on(std::span<const Suspect> ranks) {
    const auto order = [](const Suspect& each) {
      const int doubt = each.fate == Fate::stopped ? 2 : each.fate != Fate::failed;
      return std::pair{each.time_ns + doubt * moment_ns, each.fate};
    };
    Found first;
    for (const Suspect& each : ranks) {
      // A rank that cleans up for long may say what it failed of after its victims were stopped.
      const bool counts = each.is_cause() || each.fate == Fate::stopped || each.has_noticed();
      if (counts && (!first || order(each) < order(*first))) first = each;
    }
    const Found failed =
        earliest(ranks, [](const Suspect& each) { return each.fate == Fate::failed; });
    if (!first || first->fate == Fate::failed) return first;
    if (!first->is_cause()) {
      // But what it raised after a stop, or after another had waited in vain, is not the cause.
      const bool has_raised = failed && failed->failure && failed->failure->kind == Kind::own;
      if (has_raised && first->fate == Fate::lost_peer) return failed;
      return earliest(ranks, [&](const Suspect& each) {
        const std::int64_t patience_ns = first->fate == Fate::lost_peer ? 8 * moment_ns : moment_ns;
        return each.is_cause() && first->fate != Fate::stopped &&
               each.time_ns < first->time_ns + patience_ns;
      });
    }
    const bool were_all_killed =
        ranks.size() > 1 && std::ranges::all_of(ranks, [&](auto& each) {
          return each.process->exit_status == first->process->exit_status &&
                 each.process->exit_status != 128 + SIGABRT &&
                 each.time_ns < first->time_ns + moment_ns;
        });
    return were_all_killed ? std::nullopt : first;
  }

  Found first_cause() const {
    std::map<std::string_view, std::vector<Suspect>> by_host;
    for (const Suspect& rank : ranks_) by_host[rank.process->host].push_back(rank);
    const Found timed_out =
        earliest(ranks_, [](const Suspect& each) { return each.fate == Fate::timed_out; });
    Found first;
    for (const std::vector<Suspect>& ranks : by_host | std::views::values) {
      const Found own = first_cause_on(ranks);
      if (!own || (own->fate != Fate::failed && timed_out && came_before(*timed_out, *own, 0)))
        continue;
      if (!first ||
          std::pair{own->fate, progress_of(*own)} < std::pair{first->fate, progress_of(*first)})
        first = own;
    }
    return first;
  }

  bool was_told_to_stop() const {
    const auto is_stopped = [](const Suspect& each) {
      return each.fate == Fate::stopped || is_stop(each.process->exit_status) ||
             (each.fate == Fate::killed && !each.process->is_launcher);
    };
    // A scheduler stops the other hosts' launchers once one has failed.
    const bool has_one_left =
        std::ranges::count(launchers_, Fate::lost_child, &Suspect::fate) > 0 &&
        std::ranges::count(ranks_, Fate::exited, &Suspect::fate) > 0;
    if (std::ranges::any_of(launchers_, is_stopped)) return !has_one_left;
    const auto was_asked = [](const Suspect& each) {
      return each.process->ending.was_asked_to_end;
    };
    if (std::ranges::all_of(ranks_, was_asked) && !ranks_.empty()) return true;
    return launchers_.empty() && std::ranges::all_of(ranks_, is_stopped);
  }

  // A process that mp.spawn or a fork has started learns its rank only as it joins.
  Found first_without_rank() const {
    if (!lacks_ranks()) return std::nullopt;
    for (const std::vector<Suspect>& others : others_ | std::views::values) {
      const Found first = earliest(
          others, [](const Suspect& each) { return each.is_cause() && !each.process->assists; });
      if (first) return first;
    }
    return std::nullopt;
  }

  // One that fails after its ranks only passes their failure on.
  Found failed_launcher(const Found& witness) const {
    return earliest(launchers_, [&](const Suspect& launcher) {
      const auto came_earlier = [&](const Suspect& rank) {
        return rank.process->host == launcher.process->host && rank.fate < Fate::exited &&
               came_before(rank, launcher, 0);
      };
      const bool has_own_reason = launcher.fate == Fate::killed ||
                                  (launcher.failure && launcher.failure->kind == Kind::own);
      return witness && has_own_reason && std::ranges::none_of(ranks_, came_earlier);
    });
  }

  // A rank closes its connections well before its process ends.
  Found first_to_leave(const Suspect& witness) const {
    return earliest(ranks_, [&](const Suspect& each) {
      return each.fate == Fate::exited &&
             (witness.fate == Fate::lost_peer || came_before(each, witness, 0));
    });
  }

  // Its launcher stopped the others, or else they noticed.
  Found stopped_alone(const Found& witness) const {
    if (lacks_ranks() || ranks_.size() < 2) return std::nullopt;
    std::set<std::int64_t> blamed;
    for (const Suspect& launcher : launchers_) {
      if (launcher.fate == Fate::lost_child) blamed.insert(launcher.failure->child_pid);
    }
    return earliest(ranks_, [&](const Suspect& each) {
      if (each.fate != Fate::stopped) return false;
      if (!witness) return blamed.contains(each.process->pid);
      return witness->fate == Fate::lost_peer && came_before(each, *witness, -moment_ns);
    });
  }

  bool lacks_ranks() const { return std::ssize(numbers_) < world_size_; }

  // Those that never noticed anything. A rank that comes too late finds its peers gone.
  std::vector<const Suspect*> suspects_of(const Suspect& witness) const {
    std::vector<const Suspect*> quiet;
    const Suspect* latest = nullptr;
    for (const Suspect& rank : ranks_) {
      const bool may_be_late = witness.fate == Fate::timed_out && !lacks_ranks();
      if (rank.fate == Fate::unseen || (may_be_late && !rank.has_noticed())) quiet.push_back(&rank);
      if (may_be_late && rank.fate == Fate::lost_peer &&
          came_before(latest ? *latest : witness, rank, latest ? 0 : 2 * moment_ns)) {
        latest = &rank;
      }
    }
    if (quiet.empty() && latest != nullptr) quiet.push_back(latest);
    return quiet;
  }

  void add_suspects(const Suspect& witness, Crash& crash) const {
    std::vector<std::int64_t> numbers;
    for (const Suspect* each : suspects_of(witness)) {
      numbers.push_back(each->process->rank);
      if (numbers.size() == 1)
        crash.suspects_location = location_of(each->process->ending.last_stack);
    }
    if (numbers.size() != 1) crash.suspects_location.clear();
    for (std::int64_t rank = 0; rank < std::min(world_size_, trace::RankSet::most_ranks); ++rank) {
      if (!numbers_.contains(rank)) numbers.push_back(rank);
    }
    if (numbers.size() == 1) crash.rank = numbers.front();
    crash.suspects = trace::RankSet{std::move(numbers)};
  }

  static std::string location_of(std::string_view frame) {
    const pytorch::Frame read = pytorch::read_frame(frame);
    return read.file.empty() ? "" : fmt::format("{}:{}", read.file, read.line);
  }

  static Crash::Cause cause_of(const Suspect& first) {
    using enum Crash::Cause;
    if (first.has_noticed()) return first.fate == Fate::timed_out ? timeout : lost_peer;
    if (first.fate == Fate::exited) return early_exit;
    if (first.failure != nullptr && first.failure->kind != Kind::exit) return exception;
    if (exit_status_of(first) == absent) return died;
    return signal_of(exit_status_of(first)) ? signal : exit;
  }

  static std::int64_t exit_status_of(const Suspect& first) {
    const bool has_asked = first.failure != nullptr && first.failure->kind == Kind::exit;
    return has_asked ? first.failure->exit_status : first.process->exit_status;
  }

  std::optional<std::int64_t> rank_of(const Departure& process) const {
    if (process.rank != absent) return process.rank;
    if (process.is_launcher || std::ssize(numbers_) + 1 != world_size_) return std::nullopt;
    std::int64_t missing = 0;
    while (numbers_.contains(missing)) ++missing;
    return missing;
  }

  Crash describe(const Suspect& first) const {
    const Departure& process = *first.process;
    const auto known = [](std::int64_t number) {
      return number == absent ? std::nullopt : std::optional{number};
    };
    Crash crash{.cause = cause_of(first),
                .rank = rank_of(*first.owner),
                .host = process.host,
                .pid = known(process.pid),
                .is_launcher = process.is_launcher,
                .is_assistant = first.owner != first.process,
                .loader_worker = known(process.loader_worker),
                .steps = first.owner->ending.steps,
                .exit_status = known(exit_status_of(first)),
                .is_sampled = first.failure == nullptr};
    const std::string& frame = first.failure ? first.failure->frame : process.ending.last_stack;
    crash.location = location_of(frame);
    if (!crash.location.empty()) crash.function = pytorch::read_frame(frame).function;
    if (first.failure != nullptr && first.failure->kind != Kind::exit) {
      crash.exception = first.failure->type;
      if (!crash.loader_worker) crash.loader_worker = known(first.failure->loader_worker);
    }
    if (first.has_noticed()) {
      crash = {.cause = crash.cause,
               .steps = crash.steps,
               .exception = crash.exception,
               .location = crash.location,
               .function = crash.function};
      add_suspects(first, crash);
    }

    std::set<std::int64_t> victims;
    std::set<std::string_view> hosts;
    for (const Suspect& rank : ranks_) {
      hosts.insert(rank.process->host);
      const std::int64_t number = rank.owner->rank;
      const bool is_blamed =
          first.has_noticed() ? crash.suspects.contains(number) : crash.rank == number;
      if (rank.fate < Fate::exited && !is_blamed) victims.insert(number);
    }
    crash.victims = trace::RankSet{{victims.begin(), victims.end()}};
    put_into_words(crash,
                   {.has_ranks = world_size_ > 1 || numbers_.size() > 1,
                    .has_hosts = hosts.size() > 1,
                    .lacks_ranks = lacks_ranks() && (first.has_noticed() ||
                                                     first.owner->rank != absent || !crash.rank)});
    return crash;
  }

  std::vector<Suspect> ranks_;
  std::vector<Suspect> launchers_;
  std::map<std::string_view, std::vector<Suspect>> others_;  // By host.
  std::set<std::int64_t> numbers_;
  std::int64_t world_size_ = absent;
};

}  // namespace

std::optional<Crash> find_crash(std::vector<Departure> processes, bool hangs) {
  take_statuses_from_parents(processes);
  return Inquest{processes, hangs}.verdict(hangs);
}

std::optional<Crash> find_crash(std::vector<Departure> processes) {
  const bool hangs = std::ranges::any_of(processes, &Departure::stood_still);
  return find_crash(std::move(processes), hangs);
}

}  // namespace stepscope::analyzer
