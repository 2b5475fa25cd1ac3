#include "analyzer/metrics/host/machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <tuple>

#include "analyzer/link/linked_rank.h"
#include "analyzer/link/steps/named_ranges.h"
#include "analyzer/link/steps/steps.h"
#include "trace/model/process_facts.h"

namespace stepscope::analyzer {
namespace {

using Reading = MachineSeries::Reading;

Interval common_part(const Interval& left, const Interval& right) {
  const std::int64_t start_ns = std::max(left.start_ns, right.start_ns);
  return {start_ns, std::max(start_ns, std::min(left.end_ns, right.end_ns))};
}

std::vector<MachineSeries> read_series(const LinkedRank& rank) {
  std::map<std::tuple<MachineCounter, trace::SourceId, std::int32_t>, std::vector<Reading>> all;
  std::map<trace::TextId, std::optional<MachineCounter>> by_name;
  std::map<trace::SourceId, std::int64_t> ends_ns;
  for (const trace::CounterSample& sample : rank.events.counters) {
    // No reading is negative or this large, and sums of the rest still fit an integer.
    const bool is_sane = sample.value >= 0 && sample.value < 0x1p60;
    if (sample.unit == trace::TextId{} || !is_sane) continue;
    const auto [known, is_new] = by_name.try_emplace(sample.name);
    if (is_new) known->second = trace::find_machine_counter(rank.catalog[sample.name]);
    if (!known->second) continue;
    const trace::SourceId source = rank.catalog.source_of(sample);
    all[{*known->second, source, sample.gpu}].push_back({sample.time_ns, sample.value});
    ends_ns[source] = sample.time_ns;
  }
  std::vector<MachineSeries> series;
  for (auto& [key, readings] : all) {
    const auto& [counter, source, gpu] = key;
    const Interval known{readings.front().time_ns, ends_ns[source]};
    series.push_back({counter, source, gpu, known, std::move(readings)});
  }
  return series;
}

// The process that reports the steps or, without any, the one that shows most of the loop.
std::optional<trace::SourceId> find_loop_process(const LinkedRank& rank) {
  if (!rank.steps.empty()) return rank.steps.back().source;
  for (const trace::Span& span : rank.events.spans | std::views::reverse) {
    if (rank.is_in_loop(span)) return rank.catalog.source_of(span);
  }
  if (rank.events.sources.empty()) return std::nullopt;
  return rank.events.sources.front();
}

using SeriesList = std::span<const MachineSeries* const>;

// What amounts gain in that time, or levels times its length.
double total_of(SeriesList series, const Interval& time, const Coverage& left_out) {
  double sum = 0;
  for (const Interval& part : left_out.gaps_in(time)) {
    for (const MachineSeries* each : series)
      sum += each->mean(part).value_or(0) * static_cast<double>(part.overlap_ns(each->known));
  }
  return sum;
}

std::vector<double> levels_in(const MachineSeries& series, const Interval& time) {
  std::vector<double> levels{series.at(time.start_ns)};
  // A peak is that of the whole run.
  const bool is_peak = series.counter == MachineCounter::peak_resident_memory;
  for (const auto& [time_ns, value] : series.readings) {
    if (time_ns > time.start_ns && (is_peak || time_ns <= time.end_ns)) levels.push_back(value);
  }
  return levels;
}

MachineFigure figure_of(SeriesList series, const Interval& time, std::span<const trace::Step> steps,
                        const Coverage& left_out) {
  const auto length_of = [&](const Interval& part) {
    return static_cast<double>(
        std::max<std::int64_t>(part.duration_ns() - left_out.overlap_ns(part), 1));
  };
  const MachineSeries& first = *series.front();
  const auto& [name, unit, is_cumulative] = facts_of(first.counter);
  MachineFigure figure{
      .name = std::string{name},
      .unit = std::string{unit},
      .device = first.gpu == trace::absent ? "" : fmt::format("cuda:{}", first.gpu),
      .is_per_step = is_cumulative && !steps.empty(),
      .mean = total_of(series, time, left_out)};
  // The extremes of a long run are those of so many stretches of steps.
  constexpr std::size_t most_stretches = 256;
  const std::size_t stride = steps.size() / most_stretches + 1;
  std::vector<double> values;
  double counted_steps = 0;
  for (std::size_t at = 0; at < steps.size(); at += stride) {
    const auto stretch = steps.subspan(at, std::min(stride, steps.size() - at));
    const Interval whole{stretch.front().start_ns, stretch.back().end_ns()};
    const Interval part = common_part(whole, time);
    if (part.duration_ns() == 0) continue;
    const auto length = length_of(part);
    const double count = static_cast<double>(stretch.size()) * length / length_of(whole);
    counted_steps += count;
    values.push_back(total_of(series, part, left_out) / (is_cumulative ? count : length));
  }
  if (!is_cumulative) figure.mean /= length_of(time);
  if (is_cumulative && counted_steps > 0) figure.mean /= counted_steps;
  if (!is_cumulative && series.size() == 1) values = levels_in(first, time);
  values.push_back(figure.mean);
  figure.lowest = std::ranges::min(values);
  figure.highest = std::ranges::max(values);
  return figure;
}

}  // namespace

double MachineSeries::at(std::int64_t time_ns) const {
  const auto next = std::ranges::upper_bound(readings, time_ns, {}, &Reading::time_ns);
  if (next == readings.begin()) return next->value;
  const Reading& last = next[-1];
  if (next == readings.end() || !facts_of(counter).is_cumulative) return last.value;
  return std::lerp(last.value, next->value,
                   static_cast<double>(time_ns - last.time_ns) /
                       static_cast<double>(next->time_ns - last.time_ns));
}

std::optional<double> MachineSeries::mean(const Interval& time) const {
  const Interval part = common_part(time, known);
  if (part.duration_ns() == 0) return std::nullopt;
  const auto length = static_cast<double>(part.duration_ns());
  if (facts_of(counter).is_cumulative) return change(part) / length;
  double sum = 0;
  auto each = std::ranges::upper_bound(readings, part.start_ns, {}, &Reading::time_ns) - 1;
  for (; each != readings.end() && each->time_ns < part.end_ns; ++each) {
    const std::int64_t end_ns = each + 1 == readings.end() ? part.end_ns : each[1].time_ns;
    sum += each->value * (static_cast<double>(part.overlap_ns({each->time_ns, end_ns})) / length);
  }
  return sum;
}

Machine::Machine(const LinkedRank& rank) : series_{read_series(rank)} {
  if (series_.empty()) return;
  loop_ = find_loop_process(rank);
  is_worker_.resize(rank.catalog.sources.size());
  for (const trace::SourceId id : rank.events.sources)
    is_worker_[static_cast<std::size_t>(id)] = trace::is_loader_worker(rank.catalog.sources[id]);
  Coverage known;
  for (const MachineSeries& each : series_) {
    if (each.source == loop_ && each.known.duration_ns() > 0) known.insert(each.known);
  }
  if (!known.parts().empty()) known_ = known.parts().front();
}

std::vector<const MachineSeries*> Machine::series(MachineCounter counter, Of whose) const {
  std::vector<const MachineSeries*> found;
  for (const MachineSeries& each :
       std::ranges::equal_range(series_, counter, {}, &MachineSeries::counter)) {
    const bool is_worker = is_worker_[static_cast<std::size_t>(each.source)];
    if (whose == Of::all || (whose == Of::loop ? each.source == loop_ : is_worker))
      found.push_back(&each);
  }
  return found;
}

const MachineSeries* Machine::find(MachineCounter counter, std::int32_t gpu) const {
  const std::vector<const MachineSeries*> all = series(counter);
  const auto found = std::ranges::find(all, gpu, &MachineSeries::gpu);
  return found == all.end() ? nullptr : *found;
}

double Machine::change(MachineCounter counter, const Interval& time, Of whose) const {
  double sum = 0;
  for (const MachineSeries* each : series(counter, whose)) sum += each->change(time);
  return sum;
}

Interval Machine::known_part_of(const Interval& time) const { return common_part(time, known_); }

double Machine::mean(MachineCounter counter, const Interval& time, Of whose) const {
  const Interval part = known_part_of(time);
  double sum = 0;
  for (const MachineSeries* each : series(counter, whose)) {
    const std::optional<double> own = each->mean(part);
    if (!own) continue;
    // A worker counts only for as long as it lived.
    sum += each->source == loop_ ? *own
                                 : *own * static_cast<double>(part.overlap_ns(each->known)) /
                                       static_cast<double>(part.duration_ns());
  }
  return sum;
}

std::optional<double> Machine::usable_cores(const Interval& time) const {
  const MachineSeries* allowed = find(MachineCounter::allowed_cores);
  if (allowed == nullptr) return std::nullopt;
  const std::int64_t middle_ns = time.start_ns + time.duration_ns() / 2;
  const MachineSeries* quota = find(MachineCounter::cpu_quota);
  const double cores = allowed->at(middle_ns);
  return quota == nullptr ? cores : std::min(cores, quota->at(middle_ns));
}

std::optional<double> Machine::idle_cores(const Interval& time) const {
  const std::optional<double> usable = usable_cores(time);
  if (!usable || !has(MachineCounter::idle_time) || known_part_of(time).duration_ns() == 0)
    return std::nullopt;
  const double unused =
      mean(MachineCounter::idle_time, time) + mean(MachineCounter::recorder_cpu_time, time);
  return std::max(std::min(unused, *usable - mean(MachineCounter::job_cpu_time, time)), 0.0);
}

std::optional<std::int64_t> peak_of_process(const HostFigures& figures) {
  const auto peak = std::ranges::find(
      figures.machine, facts_of(MachineCounter::peak_resident_memory).name, &MachineFigure::name);
  if (peak == figures.machine.end()) return std::nullopt;
  return std::llround(peak->highest);
}

Interval time_after_warmup(const LinkedRank& rank) {
  const std::span<const trace::Step> steps = steps_after_warmup(rank);
  return steps.empty() ? rank.window : Interval{steps.front().start_ns, steps.back().end_ns()};
}

std::vector<MachineFigure> machine_figures(const LinkedRank& rank) {
  const Machine machine{rank};
  const Interval time = machine.known_part_of(time_after_warmup(rank));
  if (time.duration_ns() == 0) return {};
  const std::span<const trace::Step> steps = steps_after_warmup(rank);
  const Coverage outside = outside_ranges(rank);
  std::vector<MachineFigure> figures;
  const auto add = [&](SeriesList series, std::string_view prefix) {
    const Interval own = series.size() > 1 ? time : common_part(time, series.front()->known);
    if (own.duration_ns() == 0) return;
    figures.push_back(figure_of(series, own, steps, outside));
    figures.back().name.insert(0, prefix);
  };
  for (std::size_t at = 0; at < trace::machine_counters.size(); ++at) {
    const auto counter = static_cast<MachineCounter>(at);
    // A mean of bits says nothing.
    if (counter == MachineCounter::gpu_throttle_reasons) continue;
    for (const MachineSeries* each : machine.series(counter)) add({&each, 1}, "");
  }
  for (const MachineCounter counter : {MachineCounter::cpu_time, MachineCounter::run_queue_delay,
                                       MachineCounter::own_memory, MachineCounter::storage_read}) {
    const std::vector<const MachineSeries*> workers = machine.series(counter, Machine::Of::workers);
    if (!workers.empty()) add(workers, "workers_");
  }
  return figures;
}

}  // namespace stepscope::analyzer
