#include "collector/machine/core_ledger.h"

#include "base/text.h"

namespace stepscope::machine {
namespace {

constexpr int idle_place = 3;
constexpr int waiting_for_storage_place = 4;

}  // namespace

IdleTimes read_idle_times(SystemFiles& files) {
  IdleTimes times;
  for (auto line = after(files.read("/proc/stat"), "\ncpu"); line; line = after(*line, "\ncpu")) {
    std::string_view fields = before(*line, "\n");
    const std::optional<std::int64_t> number = number_at(take_word(fields));
    if (!number || *number >= std::ssize(Cores{})) continue;
    const auto core = static_cast<std::size_t>(*number);
    times.resize(std::max(times.size(), core + 1));
    times[core] = ns_of_ticks(number_at(fields, idle_place)) +
                  ns_of_ticks(number_at(fields, waiting_for_storage_place));
  }
  return times;
}

void CoreLedger::add(const Cores& allowed, const Stretch& stretch, Readings& readings) {
  double machine_cores = 0;
  double cores = 0;
  double idle_ns = 0;
  for (std::size_t core = 0; core < stretch.idle_after.size(); ++core) {
    const std::optional<std::int64_t>& now_ns = stretch.idle_after[core];
    if (!now_ns) continue;
    const std::int64_t before_ns =
        core < stretch.idle_before.size() ? stretch.idle_before[core].value_or(*now_ns) : *now_ns;
    const auto gained_ns = static_cast<double>(std::max<std::int64_t>(*now_ns - before_ns, 0));
    ++machine_cores;
    machine_idle_ns_ += gained_ns;
    if (!allowed[core]) continue;
    ++cores;
    idle_ns += gained_ns;
  }
  if (allowed.none()) return;
  readings.add(Counter::allowed_cores, cores > 0 ? cores : static_cast<double>(allowed.count()));
  if (cores == 0) return;

  double job_ns = 0;
  for (const auto& [theirs, cpu_ns] : stretch.job) {
    if (cpu_ns == 0 || theirs->none()) continue;
    const double shared = *theirs == allowed ? 1
                                             : static_cast<double>((*theirs & allowed).count()) /
                                                   static_cast<double>(theirs->count());
    job_ns += static_cast<double>(cpu_ns) * shared;
  }
  const auto recorder_ns = static_cast<double>(stretch.recorder_ns);
  const double others_ns =
      static_cast<double>(stretch.duration_ns) * cores - idle_ns - job_ns - recorder_ns;
  // Idle times are rounded, so a stretch may seem overfull. The next makes up for that.
  const double net_ns = others_ns - others_debt_ns_;
  others_debt_ns_ = std::clamp(-net_ns, 0.0, static_cast<double>(ns_of_ticks(2)) * cores);

  readings.add(Counter::machine_cores, machine_cores);
  readings.add(Counter::idle_time, idle_ns_ += idle_ns);
  readings.add(Counter::job_cpu_time, job_ns_ += job_ns);
  readings.add(Counter::recorder_cpu_time, recorder_ns_ += recorder_ns);
  readings.add(Counter::others_cpu_time, others_ns_ += std::max(net_ns, 0.0));
  if (cores < machine_cores) readings.add(Counter::machine_idle_time, machine_idle_ns_);
}

}  // namespace stepscope::machine
