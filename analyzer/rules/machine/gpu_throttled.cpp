// Power or heat lowers the clock of a GPU that has work.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyzer/metrics/host/machine.h"
#include "analyzer/rules/machine/machine_savings.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

namespace bit = trace::throttle_reason;
using enum MachineCounter;

// Of the step, that the lower clock costs.
constexpr Threshold least_share{"throttled-share", 0.05};
// A GPU under full load runs into the highest limit that its board allows, and is built to.
constexpr double usual_loss_at_highest_limit = 0.2;

struct Reason {
  std::string_view name;
  std::string_view words;
  MachineCounter time;
  std::uint32_t bits;
};

// Of two that last equally long, the earlier is named: a hot GPU is often at its power limit too.
constexpr std::array reasons{
    Reason{"heat", "heat", gpu_thermal_throttled_time, bit::software_heat | bit::hardware_heat},
    Reason{"power-brake", "the power brake", gpu_brake_throttled_time, bit::power_brake},
    Reason{"power-limit", "its power limit", gpu_power_throttled_time, bit::power_cap}};
constexpr std::uint32_t any_reason =
    bit::power_cap | bit::hardware | bit::software_heat | bit::hardware_heat | bit::power_brake;

// A stretch in which neither the clock nor the reasons changed.
struct Stretch {
  Interval time;
  double mhz = 0;
  std::uint32_t bits = 0;
};

class Gpu {
 public:
  Gpu(const Machine& machine, const MachineSeries& clock) : machine_{machine}, index_{clock.gpu} {
    const MachineSeries* bits = machine.find(gpu_throttle_reasons, index_);
    std::vector<std::int64_t> edges_ns{clock.known.end_ns};
    for (const MachineSeries* series : {&clock, bits}) {
      if (series == nullptr) continue;
      for (const auto& reading : series->readings) edges_ns.push_back(reading.time_ns);
    }
    std::ranges::sort(edges_ns);
    edges_ns.erase(std::ranges::unique(edges_ns).begin(), edges_ns.end());
    for (std::size_t at = 1; at < edges_ns.size(); ++at) {
      const Interval time{edges_ns[at - 1], edges_ns[at]};
      const double seen = bits == nullptr ? 0 : std::min(bits->at(time.start_ns), 0x1p31);
      Stretch stretch{time, clock.at(time.start_ns), static_cast<std::uint32_t>(seen)};
      // The bits are those of a moment, and throttling may come and go many times a second.
      for (const Reason& reason : reasons) {
        if (mean(reason.time, time).value_or(0) >= 0.25) stretch.bits |= reason.bits;
      }
      if ((stretch.bits & (any_reason | bit::idle)) == 0)
        free_mhz_ = std::max(free_mhz_, stretch.mhz);
      if ((stretch.bits & any_reason) != 0 && (stretch.bits & bit::idle) == 0 && stretch.mhz > 0)
        throttled_.push_back(stretch);
    }
    // A clock that is still on its way up says nothing of where it would end.
    if (free_mhz_ <= mean_mhz(all_time)) free_mhz_ = mean(gpu_max_clock, all_time).value_or(0);
  }

  std::int32_t index() const { return index_; }
  // The clock that it has when nothing holds it back.
  double free_mhz() const { return free_mhz_; }
  std::optional<double> mean(MachineCounter counter, const Interval& time) const {
    const MachineSeries* series = machine_.find(counter, index_);
    return series == nullptr ? std::nullopt : series->mean(time);
  }

  double throttled_share(const Interval& time, std::uint32_t bits = any_reason) const {
    return weigh(time, [&](const Stretch& each) { return (each.bits & bits) != 0 ? 1.0 : 0.0; });
  }
  double mean_mhz(const Interval& time) const {
    const double share = throttled_share(time);
    return share > 0 ? weigh(time, [](const Stretch& each) { return each.mhz; }) / share : 0;
  }
  // The share of that time which work at the free clock would not have needed.
  double loss(const Interval& time) const {
    if (free_mhz_ <= 0) return 0;
    return weigh(time,
                 [&](const Stretch& each) { return std::max(1 - each.mhz / free_mhz_, 0.0); });
  }

 private:
  double weigh(const Interval& time, const auto& value_of) const {
    double sum = 0;
    auto each = std::ranges::upper_bound(
        throttled_, time.start_ns, {}, [](const Stretch& stretch) { return stretch.time.end_ns; });
    for (; each != throttled_.end() && each->time.start_ns < time.end_ns; ++each)
      sum += value_of(*each) * share_of(each->time.overlap_ns(time), time.duration_ns());
    return sum;
  }

  const Machine& machine_;
  std::int32_t index_;
  std::vector<Stretch> throttled_;  // While it had work.
  double free_mhz_ = 0;
};

const Reason* main_reason(const Gpu& gpu, const Interval& time) {
  const double most = gpu.throttled_share(time);
  const auto* found = std::ranges::find_if(reasons, [&](const Reason& reason) {
    return gpu.throttled_share(time, reason.bits) >= most / 3;
  });
  // The hardware's bit alone means that the board pulled the brake.
  return found != reasons.end() ? found : &reasons[1];
}

bool is_at_highest_limit(const Gpu& gpu, const Interval& time) {
  const std::optional<double> highest = gpu.mean(gpu_max_power_limit, time);
  return main_reason(gpu, time)->time == gpu_power_throttled_time && highest &&
         gpu.mean(gpu_power_limit, time).value_or(0) >= *highest - 1;
}

std::string advise(const Gpu& gpu, const Interval& time) {
  const MachineCounter cause = main_reason(gpu, time)->time;
  if (cause == gpu_thermal_throttled_time)
    return "Have its fans, its airflow and the room's temperature checked, or move the job to "
           "another GPU.";
  if (cause == gpu_brake_throttled_time)
    return "Have the machine's power supplies and this GPU's power cables checked, or move the job "
           "to another machine.";
  if (is_at_highest_limit(gpu, time))
    return "Its limit is the highest that the board allows, so only another GPU, or kernels that "
           "draw less power, will help.";
  const std::optional<double> highest = gpu.mean(gpu_max_power_limit, time);
  return fmt::format(
      "Have the limit raised, which needs root: nvidia-smi -i GPU -pl {}, with its number in "
      "nvidia-smi for GPU.",
      highest ? fmt::format("{:.0f}", *highest) : "WATTS");
}

Finding describe(const Gpu& gpu, const Interval& time) {
  const Reason& reason = *main_reason(gpu, time);
  const std::string device = fmt::format("cuda:{}", gpu.index());
  const bool is_hot = reason.time == gpu_thermal_throttled_time;
  const std::optional<double> figure = gpu.mean(is_hot ? gpu_temperature : gpu_power_limit, time);
  return {
      .title = fmt::format("The GPU is slowed by {}", reason.words),
      .summary =
          fmt::format("{} is held to {:.0f} MHz in place of {:.0f} by {}{}, for {} of the time.",
                      device, gpu.mean_mhz(time), gpu.free_mhz(), reason.words,
                      figure && reason.time != gpu_brake_throttled_time
                          ? fmt::format(" ({:.0f} {})", *figure, is_hot ? "°C" : "W")
                          : "",
                      format_share(gpu.throttled_share(time))),
      .fix = advise(gpu, time),
      .assumption =
          "Assumes that kernels get faster with the clock. Those that wait for memory gain less.",
      .evidence = {{"device", device},
                   {"reason", std::string{reason.name}},
                   {"clock_mhz", gpu.mean_mhz(time)},
                   {"free_clock_mhz", gpu.free_mhz()},
                   {"throttled_share", gpu.throttled_share(time)}}};
}

// Returns the share of the steady time that the GPU's kernels would not have needed.
double speed_up_kernels(const LinkedRank& rank, const Gpu& gpu, double usual_loss, Edit& fix) {
  double saved_ns = 0;
  for (const GpuIndex at : rank.work_by_issue) {
    const trace::GpuEvent& event = rank.events.gpu[at];
    const trace::Site& site = rank.site(event);
    const bool computes = site.kind == trace::Kind::graph || (site.kind == trace::Kind::kernel &&
                                                              site.role != trace::Role::collective);
    if (!computes || rank.catalog.devices[event.device].index != gpu.index() ||
        !rank.steady.contains(rank.launches[at].issued_ns)) {
      continue;
    }
    fix.scale_gpu(at, 1 - usual_loss);
    saved_ns += usual_loss * static_cast<double>(event.duration_ns);
  }
  return share_of(std::llround(saved_ns), rank.paced.total_ns());
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const Machine machine{rank};
  Verdict verdict = Clean{};
  Edit fix;
  double worst = 0;
  for (const MachineSeries* clock : machine.series(gpu_clock)) {
    Interval time = machine.known_part_of(time_after_warmup(rank));
    time.start_ns = std::max(time.start_ns, clock->known.start_ns);
    const bool tells_why = machine.find(gpu_throttle_reasons, clock->gpu) != nullptr ||
                           machine.find(gpu_power_throttled_time, clock->gpu) != nullptr;
    if (time.duration_ns() <= 0 || !tells_why) {
      if (worst > 0) continue;
      verdict = NotChecked{
          tells_why ? "the run is too short to show the GPU's clocks; record for a few seconds"
                    : "this GPU's driver does not tell why it lowers the clock"};
      continue;
    }
    // The clocks cover all steps, and the few with detail stand for them.
    const Gpu gpu{machine, *clock};
    const double loss = gpu.loss(time);
    if (loss <= 0 || (is_at_highest_limit(gpu, time) && loss < usual_loss_at_highest_limit))
      continue;
    Edit own;
    const double lost = rank.periods.empty() ? loss : speed_up_kernels(rank, gpu, loss, own);
    if (lost < subject.thresholds[least_share]) continue;
    fix.add(own);
    if (lost > worst) verdict = Diagnosis{describe(gpu, time)};
    worst = std::max(worst, lost);
  }
  auto* diagnosis = std::get_if<Diagnosis>(&verdict);
  if (diagnosis == nullptr) return verdict;
  return with_saving(rank, std::move(diagnosis->finding), std::move(fix), 0);
}

}  // namespace

Rule gpu_throttled_rule() {
  return {.name = "gpu-throttled",
          .needs = {Need::gpu_health},
          .thresholds = {least_share},
          .check = check,
          .lever = Lever::machine};
}

}  // namespace stepscope::analyzer
