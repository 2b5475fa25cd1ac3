#include "analyzer/metrics/host/machine_curves.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "analyzer/metrics/host/machine.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using enum trace::MachineCounter;
using Point = MachineCurve::Point;
using Of = Machine::Of;

constexpr std::int64_t most_brief_points = 400;
constexpr double per_second = 1e9;
constexpr double percent = 100;

struct Plot {
  MachineCounter counter;
  std::string_view title;
  bool is_main = false;
  std::string_view rate_unit = {};  // Of an amount that adds up, with the factor that gives it.
  double factor = 1;
  Of whose = Of::loop;
};

constexpr auto plots = std::to_array<Plot>({
    {cpu_time, "CPU in use", true, "cores"},
    {cpu_time, "Workers' CPU in use", true, "cores", 1, Of::workers},
    {others_cpu_time, "Other programs' CPU", true, "cores"},
    {run_queue_delay, "Waiting for a core", true, "threads"},
    {quota_throttled_time, "Held by the CPU quota", true, "%", percent},
    {own_memory, "Process memory", true},
    {own_memory, "Workers' memory", true, {}, 1, Of::workers},
    {storage_read, "Read from storage", true, "bytes/s", per_second},
    {storage_read, "Read by the workers", true, "bytes/s", per_second, Of::workers},
    {gpu_sm_activity, "SM activity", true},
    {gpu_tensor_activity, "tensor activity", true},
    {gpu_memory_activity, "memory activity", true},
    {gpu_clock, "clock", true},
    {gpu_power, "power", true},
    {gpu_power_throttled_time, "held by its power cap", true, "%", percent},
    {gpu_thermal_throttled_time, "held by heat", true, "%", percent},
    {gpu_brake_throttled_time, "held by the power brake", true, "%", percent},
    {gpu_temperature, "temperature"},
    {gpu_memory_clock, "memory clock"},
    {gpu_power_limit, "power limit"},
    {loop_cpu_time, "The loop on a core", false, "%", percent},
    {loop_run_queue_delay, "The loop in the run queue", false, "%", percent},
    {run_queue_delay, "Workers in the run queue", false, "threads", 1, Of::workers},
    {job_cpu_time, "All ranks' CPU in use", false, "cores"},
    {idle_time, "Idle cores", false, "cores"},
    {allowed_cores, "Cores allowed"},
    {cpu_quota, "CPU quota"},
    {threads, "Threads"},
    {shared_memory, "Shared memory"},
    {memory_used, "Memory used of the limit"},
    {memory_limit, "Memory limit"},
    {shm_free, "Free in /dev/shm"},
});

// Its level, or its rate in each nanosecond. It ends with a point of 0.
std::vector<Point> points_of(const MachineSeries& series) {
  std::vector<Point> points;
  for (const auto& [time_ns, value] : series.readings) {
    if (!points.empty() && points.back().time_ns == time_ns) points.pop_back();
    points.push_back({time_ns, value});
  }
  if (facts_of(series.counter).is_cumulative) {
    for (std::size_t at = 0; at + 1 < points.size(); ++at) {
      points[at].value = std::max(points[at + 1].value - points[at].value, 0.0) /
                         static_cast<double>(points[at + 1].time_ns - points[at].time_ns);
    }
    points.back().value = 0;
  }
  points.push_back({series.known.end_ns, 0});
  return points;
}

MachineCurve sum_of(std::span<const MachineSeries* const> all, const Plot& plot) {
  std::vector<Point> changes;
  for (const MachineSeries* series : all) {
    for (double before = 0; const auto& [time_ns, value] : points_of(*series)) {
      changes.push_back({time_ns, value - before});
      before = value;
    }
  }
  std::ranges::stable_sort(changes, {}, &Point::time_ns);
  const std::int32_t gpu = all.front()->gpu;
  MachineCurve curve{
      .title = gpu == trace::absent ? std::string{plot.title}
                                    : fmt::format("cuda:{} {}", gpu, plot.title),
      .unit = std::string{plot.rate_unit.empty() ? facts_of(plot.counter).unit : plot.rate_unit},
      .is_main = plot.is_main,
      .end_ns = changes.back().time_ns};
  for (double sum = 0; const auto& [time_ns, change] : changes) {
    if (time_ns == curve.end_ns) break;
    // Rounding leaves a trace of what has been taken away again.
    sum = sum + change > 1e-9 * std::abs(change) ? sum + change : 0;
    if (!curve.points.empty() && curve.points.back().time_ns == time_ns) curve.points.pop_back();
    curve.points.push_back({time_ns, sum * plot.factor});
  }
  return curve;
}

std::vector<MachineCurve> curves_of(const LinkedRank& rank, bool wants_all) {
  const Machine machine{rank};
  std::vector<MachineCurve> curves;
  const auto add = [&](MachineCurve curve, const Plot& plot) {
    const auto differs = [&](const Point& each) { return each.value != curve.points[0].value; };
    const bool says_something = std::ranges::any_of(curve.points, differs) ||
                                (!curve.points.empty() && plot.is_main &&
                                 (curve.points[0].value > 0 || plot.counter == cpu_time));
    if (says_something) curves.push_back(std::move(curve));
  };
  for (const Plot& plot : plots) {
    const std::vector<const MachineSeries*> all = machine.series(plot.counter, plot.whose);
    if (all.empty() || !(wants_all || plot.is_main)) continue;
    if (plot.whose == Of::workers) {
      add(sum_of(all, plot), plot);
    } else {
      for (const MachineSeries* each : all) add(sum_of({&each, 1}, plot), plot);
    }
  }
  return curves;
}

std::vector<Point> means_of(const MachineCurve& curve) {
  const std::int64_t start_ns = curve.points.front().time_ns;
  const std::int64_t width_ns = (curve.end_ns - start_ns) / most_brief_points + 1;
  std::vector<Point> means;
  for (std::size_t at = 0; at < curve.points.size(); ++at) {
    const Interval held{curve.points[at].time_ns,
                        at + 1 < curve.points.size() ? curve.points[at + 1].time_ns : curve.end_ns};
    for (std::int64_t from_ns = held.start_ns - (held.start_ns - start_ns) % width_ns;
         from_ns < held.end_ns; from_ns += width_ns) {
      if (means.empty() || means.back().time_ns != from_ns) means.push_back({from_ns, 0});
      const Interval bucket{from_ns, std::min(from_ns + width_ns, curve.end_ns)};
      means.back().value +=
          curve.points[at].value * share_of(held.overlap_ns(bucket), bucket.duration_ns());
    }
  }
  return means;
}

}  // namespace

std::vector<MachineCurve> machine_curves(const LinkedRank& rank) { return curves_of(rank, true); }

std::vector<MachineCurve> brief_machine_curves(const LinkedRank& rank) {
  std::vector<MachineCurve> curves = curves_of(rank, false);
  for (MachineCurve& curve : curves) {
    if (std::ssize(curve.points) > most_brief_points) curve.points = means_of(curve);
  }
  return curves;
}

}  // namespace stepscope::analyzer
