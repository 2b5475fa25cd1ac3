#include "collector/machine/counter_writer.h"

#include <cmath>

namespace stepscope::machine {
namespace {

// A size that moves by less than this share has not changed.
constexpr double least_share_of_size = 1.0 / 2048;

}  // namespace

void CounterWriter::hold(std::int64_t time_ns, const Readings& readings) {
  for (const auto& [counter, value, gpu] : readings) {
    Series& series = series_[{counter, gpu}];
    series.time_ns = time_ns;
    series.latest = facts_of(counter).is_cumulative ? std::max(series.latest, value) : value;
    series.is_held = true;
  }
}

void CounterWriter::write(trace::Sink& sink, trace::ThreadId thread, bool is_last) {
  for (auto& [key, series] : series_) {
    const auto& [name, unit, is_cumulative] = facts_of(key.first);
    const auto gpu = key.second;
    const auto add = [&](std::int64_t time_ns, double value) {
      // The catalog may have been renewed since the last time, so no id is kept.
      sink.add(trace::CounterSample{.time_ns = time_ns,
                                    .value = value,
                                    .thread = thread,
                                    .name = sink.catalog().intern(name),
                                    .unit = sink.catalog().intern(unit),
                                    .gpu = gpu});
    };
    const double tolerance =
        unit == "bytes" && !is_cumulative && !is_last ? series.latest * least_share_of_size : 0;
    const bool is_held = std::exchange(series.is_held, false);
    if (series.written && std::abs(series.latest - *series.written) <= tolerance) {
      if (is_held) series.unchanged_until_ns = series.time_ns;
      if (is_last && key.first == Counter::cpu_time && series.unchanged_until_ns)
        add(series.time_ns, series.latest);
      continue;
    }
    // Without the end of a pause, the growth after it would be spread over all of it.
    if (is_cumulative && series.written && series.unchanged_until_ns)
      add(*series.unchanged_until_ns, *series.written);
    add(series.time_ns, series.latest);
    series.written = series.latest;
    series.unchanged_until_ns.reset();
  }
}

}  // namespace stepscope::machine
