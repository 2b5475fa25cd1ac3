// The job's threads are ready to run and have no core.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analyzer/evidence/starvation.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/link/host/process.h"
#include "analyzer/rules/machine/machine_savings.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using Cause = Starvation::Cause;

constexpr Threshold least_share{"starved-share", 0.15};
constexpr std::int64_t shortest_ns = 100'000'000;

// Each list is in the order of the causes.
constexpr std::array cause_names{"threads", "workers",  "worker-threads", "processes",
                                 "quota",   "affinity", "neighbour"};
constexpr std::array titles{
    "There are more threads than cores",         "The loader's workers take the loop's cores",
    "The loader's workers run too many threads", "The job has more processes than cores",
    "The CPU quota holds the job back",          "The job is confined to too few cores",
    "Other programs take the job's cores"};

std::string count_of(double count, std::string_view noun) {
  return format_count(std::llround(count), noun);
}

std::string describe_waits(const CoreUse& use) {
  const auto words = [](std::string_view who, double share) {
    return fmt::format("{} waits for a core {} of the time.", who,
                       format_share(std::min(share, 1.0)));
  };
  if (use.workers > 0 && use.workers_delay / use.workers > 2 * use.loop_delay)
    return words("A worker", use.workers_delay / std::max(use.workers, use.workers_busy_threads));
  if (use.busy_threads >= 1.5) return words("A thread", use.delay / use.busy_threads);
  return words("The loop", use.loop_delay);
}

void add_thread_setting(const LinkedRank& rank, std::int64_t wanted, Finding& finding) {
  const auto threads = loop_process(rank).threads;
  if (!threads) return;
  if (threads->value > wanted) {
    finding.summary += fmt::format(" Its operators are set to use {}.", threads->value);
    finding.location = threads->location;
    return;
  }
  finding.fix = fmt::format(
      "The operators are set to {}, so the rest belong to another pool. Set OPENBLAS_NUM_THREADS=1 "
      "for NumPy, "
      "call cv2.setNumThreads(0) for OpenCV, set RAYON_NUM_THREADS=1 for tokenizers, or start "
      "fewer threads of your own.",
      format_count(threads->value, "thread"));
}

std::string explain(Cause cause, const CoreUse& use) {
  const std::string cores = count_of(use.allowed, "core");
  const std::string threads = count_of(std::max(use.busy_threads, 1.0), "busy thread");
  const std::string workers = count_of(use.workers, "worker");
  switch (cause) {
    case Cause::threads: {
      std::string text = fmt::format("The process has {} for {}", threads, cores);
      if (use.usable() < use.allowed) text += fmt::format(" and a quota of {:.3g}", use.usable());
      if (const double rest = use.peers_cpu + use.workers_cpu; rest >= 0.1)
        text += fmt::format(", of which the job's other processes take {:.1f}", rest);
      return text;
    }
    case Cause::workers:
      return fmt::format("The loop shares {} with {}, which have work for {:.1f}", cores, workers,
                         use.workers_cpu);
    case Cause::workers_threads:
      return fmt::format("The loader has {} in {}, for {}",
                         count_of(use.workers_busy_threads, "busy thread"), workers, cores);
    case Cause::processes:
      return fmt::format("The job's other processes take {:.1f} of its {}", use.peers_cpu, cores);
    case Cause::quota:
      return fmt::format(
          "The job's cgroup may use {:.3g} of its {}, and is stopped whenever it has had that",
          use.usable(), cores);
    case Cause::affinity:
      return fmt::format(
          "The job may use {} of the machine's {:.0f}, with {}{}, while {:.1f} of the others stand "
          "idle",
          cores, use.machine_cores, threads, use.workers >= 0.5 ? " and " + workers : "",
          use.idle_elsewhere);
    case Cause::neighbour: break;
  }
  return fmt::format("Processes that this recording does not know take {:.1f} of the job's {}",
                     use.others_cpu, cores);
}

std::string set_threads(const LinkedRank& rank, std::int64_t count) {
  constexpr Wording call{
      .pytorch =
          "call torch.set_num_threads({0}), or set OMP_NUM_THREADS={0} and leave that call out",
      .engine = "set OMP_NUM_THREADS={0}",
      .neutral = "use {0} threads, as with OMP_NUM_THREADS={0}"};
  return fmt::format(fmt::runtime(call.for_trace(rank)), count);
}

std::string advise(const LinkedRank& rank, const Starvation& found, const CoreUse& use) {
  const std::string cores = format_count(found.wanted, "core");
  const std::int64_t fitting = std::max<std::int64_t>(std::llround(std::floor(use.usable())), 1);
  const std::string or_fewer_threads =
      std::llround(use.busy_threads) > fitting
          ? " Where it can have no more, " + set_threads(rank, fitting) + '.'
          : "";
  switch (found.cause) {
    case Cause::threads: return "Give each thread a core: " + set_threads(rank, found.wanted) + '.';
    case Cause::workers: {
      constexpr Wording option{.pytorch = "num_workers",
                               .engine = "the loader's workers",
                               .neutral = "the number of workers"};
      return fmt::format("Set {} to {}.", option.for_trace(rank), found.wanted);
    }
    case Cause::workers_threads:
      return "Give each worker one thread: set OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1 for "
             "NumPy, "
             "call cv2.setNumThreads(0) for OpenCV, and raise no number of threads in the data set "
             "or in worker_init_fn.";
    case Cause::processes:
      return fmt::format(
          "Run fewer processes on this machine, or get more cores: this rank alone has work for "
          "{}.",
          cores);
    case Cause::quota:
      return fmt::format(
          "Raise the quota to {}: docker's --cpus, limits.cpu in Kubernetes, or the cgroup's "
          "cpu.max.{}",
          cores, or_fewer_threads);
    case Cause::affinity:
      return fmt::format(
          "Let it use {}. Look for taskset, numactl or sched_setaffinity, for mpirun's binding "
          "(--bind-to none), for Slurm's --cpus-per-task and for docker's --cpuset-cpus.{}",
          cores, or_fewer_threads);
    case Cause::neighbour: break;
  }
  std::string text = "See with top what else runs, and stop it or move it to other cores.";
  if (use.idle_elsewhere >= 0.5) text += " Or let the job use the machine's idle cores.";
  if (may_communicate(rank)) text += " If it is the job's other ranks, give each fewer threads.";
  return text;
}

// The replay lets batches come at their old pace for as long as the loop still waits for them. The
// new pace is part of what a step keeps, so those waits are shortened first.
Edit cure(const LinkedRank& rank, const Starvation& found) {
  const double loop_share = 1 - found.loader_share;
  const bool still_waits = found.keeps > loop_share;
  Edit fix;
  for (const Interval& period : rank.periods)
    fix.scale_host(period, still_waits || loop_share <= 0 ? found.keeps : found.keeps / loop_share);
  for (const Wait& wait : rank.waits) {
    if (wait.what != Wait::For::batch || !rank.steady.contains(wait.time.start_ns) ||
        found.loader_share == 0)
      continue;
    fix.scale_host(wait.time, still_waits ? (found.keeps - loop_share) / found.loader_share : 0);
  }
  return fix;
}

// Gloo has threads of its own, which take the loop's core while they send. That is a part of what
// communication costs, and no setting of threads would change it.
bool is_own_transport(const LinkedRank& rank, Cause cause, const CoreUse& use) {
  const auto threads = loop_process(rank).threads;
  if (!threads || (cause != Cause::threads && cause != Cause::processes)) return false;
  std::set<trace::ThreadId> senders;
  for (const Collective& each : rank.collectives) {
    if (each.kernel == no_gpu_event) senders.insert(rank.events.spans[each.span].thread);
  }
  const auto team = static_cast<double>(threads->value);
  return !senders.empty() && use.busy_threads < team + static_cast<double>(senders.size()) + 1.5 &&
         team + use.peers_cpu + use.workers_cpu < use.usable() + 0.25;
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const Machine machine{rank};
  const Interval time = machine.known_part_of(time_after_warmup(rank));
  if (time.duration_ns() < shortest_ns || !machine.has(MachineCounter::run_queue_delay))
    return NotChecked{"the run is too short to show waits for a core; record for a second or more"};
  const std::optional<Starvation> found = find_starvation(rank, machine, time);
  if (!found) return Clean{};
  // Only the time in which the GPU has nothing to do can be given back.
  const double gpu_share =
      rank.has_gpu_work()
          ? share_of(rank.activity[Part::compute].overlap_ns(rank.paced), rank.paced.total_ns())
          : 0;
  const double lost = std::min(1 - found->keeps, 1 - gpu_share);
  if (lost < subject.thresholds[least_share]) return Clean{};

  const CoreUse use{machine, time};
  if (is_own_transport(rank, found->cause, use)) return Clean{};
  const auto cause = static_cast<std::size_t>(found->cause);
  Finding finding{.title = titles.at(cause),
                  .summary = explain(found->cause, use) + ". " + describe_waits(use),
                  .fix = advise(rank, *found, use),
                  .assumption =
                      "Assumes that the work stays the same, without the waits for a core and the "
                      "switching and spinning that they cause.",
                  .evidence = {{"cause", cause_names.at(cause)},
                               {"wanted", found->wanted},
                               {"allowed_cores", use.allowed},
                               {"usable_cores", use.usable()},
                               {"busy_threads", use.busy_threads},
                               {"workers", use.workers},
                               {"loop_delay_share", use.loop_delay},
                               {"others_cores", use.others_cpu}}};
  if (found->cause == Cause::threads) add_thread_setting(rank, found->wanted, finding);
  // Waits for a core are measured, but the waste among threads is estimated.
  if (found->cause == Cause::threads || found->cause == Cause::workers_threads)
    finding.doubt = {.least = 0.5, .most = 1.25};
  return with_saving(rank, std::move(finding), cure(rank, *found), rank.has_gpu_work() ? 0 : lost);
}

}  // namespace

Rule cpu_starved_rule() {
  return {.name = "cpu-starved",
          .needs = {Need::machine},
          .thresholds = {least_share},
          .check = check,
          .lever = Lever::machine};
}

}  // namespace stepscope::analyzer
