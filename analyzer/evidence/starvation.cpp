#include "analyzer/evidence/starvation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analyzer/units.h"
#include "base/statistics.h"
#include "trace/model/process_facts.h"

namespace stepscope::analyzer {
namespace {

using Cause = Starvation::Cause;
using enum MachineCounter;

// With less delay than this, in cores, there is nothing to look into.
constexpr double least_delay = 0.05;
// A loop that waits this share of its time for batches goes at the loader's pace.
constexpr double loader_bound_share = 0.1;
// Others must be there for so long, and in most parts of that time.
constexpr std::int64_t shortest_neighbour_ns = 250'000'000;
constexpr std::int64_t parts_of_time = 8;

// The loop's steady calls of one operator with the same shapes.
struct Calls {
  std::vector<std::int64_t> durations_ns;
  double total_ns = 0;
  double flops = 0;
  double bytes = 0;
};

// What the loop's operators on the CPU show of the time that they would take in peace.
class Operators {
 public:
  explicit Operators(const LinkedRank& rank)
      : whole_ns_{static_cast<double>(std::max<std::int64_t>(rank.steady.total_ns(), 1))} {
    if (rank.has_gpu_work()) return;
    std::map<std::pair<trace::SiteId, trace::TextId>, Calls> by_kind;
    std::int64_t free_ns = start_of_time_ns;
    for (const SpanIndex at : rank.selected_spans()) {
      const trace::Span& span = rank.events.spans[at];
      if (span.start_ns < free_ns || rank.site(span).kind != trace::Kind::op ||
          !rank.is_in_loop(span) || !rank.steady.contains(span.start_ns)) {
        continue;
      }
      free_ns = span.end_ns();
      const trace::Arguments& cost = rank.catalog[span.arguments];
      Calls& calls = by_kind[{span.site, cost.shapes}];
      calls.durations_ns.push_back(span.duration_ns);
      calls.total_ns += static_cast<double>(span.duration_ns);
      calls.flops += static_cast<double>(std::max<std::int64_t>(cost.flops, 0));
      calls.bytes += static_cast<double>(std::max<std::int64_t>(cost.bytes, 0));
    }
    for (auto& [kind, calls] : by_kind) kinds_.push_back(std::move(calls));
  }

  double share() const {
    return share_of_each([](const Calls& calls) { return calls.total_ns; });
  }
  // If every call were as fast as the fast ones of its kind, which nothing interrupted.
  double undisturbed_share() const { return share_of_each(undisturbed_ns); }

  // If each kept that share of its time, but for those that no such share explains. Some libraries
  // spin through whole time slices until all of their threads have come.
  double share_without_spinning(double keeps, double slowing, double cores) const {
    // What even a slow core does in a nanosecond, and what a call costs besides.
    constexpr double least_flops = 10;
    constexpr double least_bytes = 2;
    constexpr double call_ns = 50'000;
    return share_of_each([&](const Calls& calls) {
      const double ns = std::min(calls.total_ns * keeps, undisturbed_ns(calls) * slowing);
      const double slowest_ns = (calls.flops / least_flops + calls.bytes / least_bytes) / cores +
                                call_ns * static_cast<double>(calls.durations_ns.size());
      return calls.bytes > 0 && ns > 3 * slowest_ns ? slowest_ns : ns;
    });
  }

 private:
  static double undisturbed_ns(const Calls& calls) {
    return static_cast<double>(quantile(calls.durations_ns, 0.15)) *
           static_cast<double>(calls.durations_ns.size());
  }
  double share_of_each(const auto& ns_of) const {
    double ns = 0;
    for (const Calls& calls : kinds_) ns += ns_of(calls);
    return std::min(ns / whole_ns_, 1.0);
  }

  double whole_ns_;
  std::vector<Calls> kinds_;
};

double loader_share(const LinkedRank& rank) {
  std::int64_t waited_ns = 0;
  for (const Wait& wait : rank.waits) {
    if (wait.what == Wait::For::batch) waited_ns += rank.steady.overlap_ns(wait.time);
  }
  if (!rank.periods.empty()) return share_of(waited_ns, rank.steady.total_ns());
  std::int64_t whole_ns = 0;
  for (const trace::Step& step : rank.steps) {
    waited_ns += std::max<std::int64_t>(step.loader_wait_ns, 0);
    whole_ns += step.duration_ns;
  }
  return share_of(waited_ns, whole_ns);
}

// Those that make batches inside the loop's process, as the engine's do. They are no part of its
// team.
double loader_threads(const LinkedRank& rank) {
  std::set<trace::ThreadId> threads;
  for (const trace::Span& span : rank.events.spans) {
    if (rank.site(span).role != trace::Role::loader_work || rank.is_in_loop(span)) continue;
    threads.insert(span.thread);
  }
  return static_cast<double>(std::ranges::count_if(threads, [&](trace::ThreadId id) {
    return !trace::is_loader_worker(rank.catalog.sources[rank.catalog.threads[id].source]);
  }));
}

std::int64_t whole(double count) { return std::llround(std::clamp(count, 1.0, 1e6)); }

class Inquiry {
 public:
  Inquiry(const LinkedRank& rank, const CoreUse& use)
      : use_{use},
        operators_{rank},
        loader_{use.workers > 0 ? loader_share(rank) : 0},
        // Threads that take turns with the GIL are busy too, but are not ready at the same time.
        team_{use.cpu + use.delay > 1.05 * (use.loop_cpu + use.loop_delay) + 0.1
                  ? std::max(std::round(use.busy_threads - loader_threads(rank)), 1.0)
                  : 1} {}

  // Of those whose signs are there. The most particular cause comes first.
  std::vector<Starvation> cures() const {
    const double ready = use_.cpu + use_.delay;
    const double demand = std::max(team_, ready) + use_.workers_cpu + use_.workers_delay;
    // What the job's other processes leave to this rank.
    const double cores = std::max(use_.usable() - use_.peers_cpu, use_.cpu + use_.workers_cpu);
    const bool is_crowded = team_ > 1 && team_ > cores + 0.5 && ready > 1.1 * use_.cpu;
    // Workers that fill the cores and fall behind wait for each other, whoever else is there.
    const double least_rival = std::max({use_.recorder_cpu, use_.workers_cpu / 3, 0.2});

    std::vector<Starvation> all;
    if (use_.quota && use_.throttled >= least_delay) {
      all.push_back({Cause::quota, with_enough_cores(use_.allowed),
                     whole(std::ceil(std::min(demand, use_.allowed) - 0.2))});
    }
    const double more = use_.allowed + std::ceil(use_.idle_elsewhere);
    if (use_.idle_elsewhere >= 0.5 && team_ <= more && use_.others_cpu < use_.allowed / 4 &&
        demand + use_.peers_cpu > use_.allowed + 0.1) {
      all.push_back({Cause::affinity, is_crowded ? with_threads(team_) : with_enough_cores(more),
                     whole(std::min(std::max(demand + use_.peers_cpu, use_.allowed + 1), more))});
    }
    const double threads = std::max(std::floor(cores - use_.workers_cpu + 0.25), 1.0);
    if (is_crowded || (threads < team_ && use_.workers_cpu >= least_rival)) {
      const double loop = with_threads(threads);
      const double all_work = (loop * threads + use_.workers_cpu) / std::max(cores, threads);
      all.push_back(
          {Cause::threads, std::max(loop + (1 - loop) * loader_, all_work), whole(threads)});
    }
    if (use_.others_cpu >= least_rival)
      all.push_back({Cause::neighbour, with_enough_cores(use_.usable() - use_.peers_cpu), 1});
    if (use_.peers_cpu >= least_rival)
      all.push_back({Cause::processes, with_enough_cores(use_.usable()), whole(demand)});
    if (const auto among = among_workers(cores)) all.push_back(*among);
    for (Starvation& each : all) each.loader_share = loader_;
    return all;
  }

 private:
  // The share of the loop's time that it lost by waiting, itself or for its team.
  double lost() const {
    const double outside = 1 - operators_.share();
    const double seen =
        operators_.share() - operators_.undisturbed_share() + outside * use_.loop_delay;
    const double most = std::max(team_ > 1 ? std::min(use_.delay, 0.97) : 0, use_.loop_delay);
    // A quota stops all threads at once, also while the loop sleeps and waits for the others.
    const double stopped =
        use_.throttled / std::clamp(use_.cpu + use_.delay + use_.workers_cpu + use_.workers_delay,
                                    1.0, std::max(use_.allowed, 1.0));
    const double all = std::max(std::clamp(seen, use_.loop_delay, most),
                                use_.delay > stopped && team_ > 1 ? stopped : 0);
    // The recorder is gone from a run that is not recorded.
    const double rivals = use_.others_cpu + use_.peers_cpu + use_.workers_cpu + use_.throttled +
                          std::max(team_ - use_.allowed, 0.0);
    return std::min(all, 0.99) * rivals / std::max(rivals + use_.recorder_cpu, 1e-9);
  }

  double with_enough_cores(double cores) const {
    const double loop = 1 - lost();
    const double all_work =
        (std::min(use_.cpu, loop * team_) + use_.workers_cpu) / std::max(cores, 1.0);
    if (loader_ < loader_bound_share) return std::max(loop, all_work);
    const double workers = use_.workers_cpu + use_.workers_delay;
    const double loader = 1 - use_.workers_delay / std::max({workers, use_.workers, 1e-9});
    return std::max({loop - loader_, loader, all_work});
  }

  // The CPU time that switching among too many threads takes. The kernel's part is measured. The
  // runtime adds a part of its own, which grows with the threads that each barrier has to ask.
  double waste() const {
    constexpr double dearest_switch_ns = 10'000;
    constexpr double part_of_each_doubling = 0.08;
    const double crowding = std::log2(std::max(team_ / std::max(use_.allowed, 1.0), 1.0));
    return std::min({use_.system * (1 + part_of_each_doubling * crowding),
                     use_.switches_per_ns * dearest_switch_ns, 0.95 * use_.cpu});
  }

  // With so many threads, each on a core of its own.
  double with_threads(double threads) const {
    const double asleep = std::max(1 - std::min(use_.loop_cpu + use_.delay, 1.0), 0.0);
    const double work = use_.cpu - waste();
    // What the loop's thread does beyond its part of the team's work, it does alone. The others
    // wait for it meanwhile however many they are, so their waste in that time costs nothing.
    const double of_loop = std::min(use_.loop_cpu, 1 - use_.loop_delay) - waste() / team_;
    const double alone =
        std::clamp((of_loop * team_ - work) / std::max(team_ - 1, 1.0), 0.0, std::max(work, 0.0));
    const double keeps = std::min(alone + (work - alone) / threads + asleep, 1.0);
    const double slowing = std::max(std::min(team_, use_.allowed) / threads, 1.0);
    // Others and the recorder go on taking their share, unless the cure leaves them a core.
    const double spare = std::max(use_.usable() - threads - use_.workers_cpu - use_.peers_cpu, 0.0);
    const double intruders =
        std::max((use_.others_cpu - spare) / use_.allowed + use_.recorder_cpu, 0.0);
    const double in_peace = (1 - operators_.share()) * keeps +
                            operators_.share_without_spinning(keeps, slowing, threads);
    return in_peace / std::max({1 - intruders, in_peace, 1e-9});
  }

  // The cores are full of the job's own work, which no cure makes less unless it is waste.
  std::optional<Starvation> among_workers(double cores) const {
    if (use_.workers == 0 || use_.workers_cpu < use_.recorder_cpu) return std::nullopt;
    if (use_.workers_busy_threads > 2 * use_.workers && use_.workers_busy_threads > cores + 0.5) {
      const double busy =
          (use_.cpu + use_.workers_cpu - use_.workers_system) / std::max(cores, 1.0);
      return Starvation{Cause::workers_threads, std::max(busy, 1 - lost() - loader_), 1};
    }
    if (loader_ >= loader_bound_share || use_.others_cpu > use_.workers_cpu) return std::nullopt;
    const double keeps = with_enough_cores(cores);
    const std::int64_t needed = whole(std::ceil(use_.workers_cpu / keeps - 0.05));
    if (needed >= whole(use_.workers)) return std::nullopt;
    return Starvation{Cause::workers, keeps, needed};
  }

  const CoreUse& use_;
  Operators operators_;
  double loader_;  // The share of the loop's time in which it waits for batches.
  double team_;    // The threads that the loop computes with.
};

// Whether the delay is at least half of its mean in three quarters of the time.
bool is_lasting(const Machine& machine, const Interval& time) {
  const double mean = machine.mean(run_queue_delay, time, Machine::Of::all);
  const std::int64_t part_ns = time.duration_ns() / parts_of_time;
  std::int64_t delayed = 0;
  for (std::int64_t at = 0; at < parts_of_time; ++at) {
    const Interval part{time.start_ns + at * part_ns, time.start_ns + (at + 1) * part_ns};
    delayed += 2 * machine.mean(run_queue_delay, part, Machine::Of::all) >= mean;
  }
  return 4 * delayed >= 3 * parts_of_time;
}

}  // namespace

CoreUse::CoreUse(const Machine& machine, const Interval& time) {
  const auto own = [&](MachineCounter counter) { return machine.mean(counter, time); };
  const auto of_workers = [&](MachineCounter counter) {
    return machine.mean(counter, time, Machine::Of::workers);
  };
  loop_cpu = std::min(own(loop_cpu_time), 1.0);
  loop_delay = std::min(own(loop_run_queue_delay), 1.0);
  cpu = own(cpu_time);
  system = own(system_time);
  delay = own(run_queue_delay);
  switches_per_ns = own(time_slices);
  busy_threads = own(MachineCounter::busy_threads);
  for (const MachineSeries* worker : machine.series(cpu_time, Machine::Of::workers))
    workers += share_of(worker->known.overlap_ns(time), time.duration_ns());
  workers_cpu = of_workers(cpu_time);
  workers_system = of_workers(system_time);
  workers_delay = of_workers(run_queue_delay);
  workers_busy_threads = of_workers(MachineCounter::busy_threads);
  peers_cpu = std::max(own(job_cpu_time) - cpu - workers_cpu, 0.0);
  others_cpu = own(others_cpu_time);
  recorder_cpu = own(recorder_cpu_time);
  allowed = std::round(own(allowed_cores));
  machine_cores = own(MachineCounter::machine_cores);
  idle = own(idle_time);
  idle_elsewhere = std::max(own(machine_idle_time) - idle, 0.0);
  if (own(cpu_quota) > 0) quota = own(cpu_quota);
  throttled = own(quota_throttled_time);
}

std::optional<Starvation> find_starvation(const LinkedRank& rank, const Machine& machine,
                                          const Interval& time) {
  const CoreUse use{machine, time};
  if (use.allowed < 1 || use.delay + use.workers_delay + use.throttled < least_delay)
    return std::nullopt;
  std::optional<Starvation> best;
  for (const Starvation& each : Inquiry{rank, use}.cures()) {
    if (each.cause == Cause::neighbour &&
        (time.duration_ns() < shortest_neighbour_ns || !is_lasting(machine, time))) {
      continue;
    }
    // The waits are the same whatever they are put down to, so a later cure must give far more.
    if (1 - each.keeps > (best ? 2 * (1 - best->keeps) : 0)) best = each;
  }
  return best;
}

}  // namespace stepscope::analyzer
