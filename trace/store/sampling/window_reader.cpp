#include "trace/store/sampling/window_reader.h"

#include <algorithm>
#include <ranges>

#include "trace/store/event_scan.h"
#include "trace/store/sampling/memory_windows.h"

namespace stepscope::trace {
namespace {

// How long after its launch GPU work is looked for, where not all of it is read.
constexpr std::int64_t longest_queue_ns = 10'000'000'000;

Interval time_taken_by(const auto& event) {
  return {time_of(event), time_of(event) + duration_of(event)};
}

Coverage shifted(const Coverage& windows, std::int64_t start_by_ns, std::int64_t end_by_ns) {
  Coverage result;
  for (const Interval& each : windows.parts())
    result.insert({each.start_ns + start_by_ns, each.end_ns + end_by_ns});
  return result;
}

}  // namespace

WindowReader::WindowReader(Database& database, const RowDecoder& decoder, Sink& sink)
    : database_{&database}, decoder_{&decoder}, sink_{&sink} {
  Statement rows{database, "SELECT " + column_names<RowRange>() + " FROM row_range"};
  for (RowRange range; rows.next_row();) {
    if (!decoder.decode(rows, range)) continue;
    // The row's own text does not last.
    const auto keep_if_of = [&]<class Event>() {
      const std::string_view table = table_of<Event>.name;
      if (table == range.table && is_usable_time(range.start_ns) && is_usable_time(range.end_ns))
        ranges_.emplace_back(range).table = table;
    };
    EventTypes::for_each(keep_if_of);
    TypeList<CheckpointEvent>::for_each(keep_if_of);
  }
}

std::int64_t WindowReader::event_count() const {
  std::int64_t count = 0;
  for (const RowRange& range : ranges_)
    count += std::clamp<std::int64_t>(range.row_count, 0, std::int64_t{1} << 24);
  return count;
}

void WindowReader::choose(std::span<const Step> steps, const std::set<std::int64_t>& numbers) {
  const Selection& selection = sink_->selection;
  std::map<SourceId, std::vector<const Step*>> by_source;
  for (const Step& step : steps) by_source[step.source].push_back(&step);
  Windows own;
  Windows own_memory;
  for (const auto& [source, run] : by_source) {
    const Step* peak = nullptr;
    for (const Step* step : run) {
      if (!selection.steps.contains(step->number)) continue;
      if (peak == nullptr || step->peak_bytes > peak->peak_bytes) peak = step;
      if (numbers.contains(step->number)) own[source].insert(time_taken_by(*step));
    }
    // Setting up, and whatever ended the job.
    if (selection.steps == StepRange{}) {
      own[source].insert({start_of_time_ns, run.front()->start_ns});
      own[source].insert({run.back()->end_ns(), end_of_time_ns});
    }
    own_memory[source] = own[source];
    if (peak != nullptr) own_memory[source].insert(time_taken_by(*peak));
  }
  share_windows(own, own_memory);
}

void WindowReader::share_windows(const Windows& own, const Windows& own_memory) {
  Statement clocks{*database_, "SELECT id, step_owner, step_shift_ns FROM source_clock"};
  const auto& sources = decoder_->ids<SourceId>();
  while (clocks.next_row()) {
    const auto id = static_cast<std::size_t>(clocks.integer(0));
    const auto owner = static_cast<std::size_t>(clocks.integer(1));
    const std::int64_t by_ns =
        -std::clamp(clocks.integer(2), start_of_time_ns / 2, end_of_time_ns / 2);
    if (std::max(id, owner) >= sources.size() || !own.contains(sources[owner])) continue;
    windows_[sources[id]] = shifted(own.at(sources[owner]), by_ns, by_ns);
    memory_windows_[sources[id]] = shifted(own_memory.at(sources[owner]), by_ns, by_ns);
  }
  // A source that follows no steps is read whole, or not at all.
  for (const SourceId source : sources) {
    if (windows_.contains(source)) continue;
    if (sink_->selection.extent != Selection::Extent::excerpt) windows_[source].insert(all_time);
    memory_windows_[source] = windows_[source];
  }
}

bool WindowReader::wants(SourceId source, const Interval& time) const {
  return windows_.at(source).overlaps(time);
}

template <class Event>
void WindowReader::scan(const Windows& windows, const std::function<void(const Event&)>& visit) {
  Coverage rows;
  for (const RowRange& range : ranges_) {
    const auto wanted = windows.find(range.source);
    if (range.table == table_of<Event>.name && wanted != windows.end() &&
        wanted->second.overlaps({range.start_ns, range.end_ns + 1}) &&
        range.first_row <= range.last_row && range.last_row < end_of_time_ns) {
      rows.insert({range.first_row, range.last_row + 1});
    }
  }
  for (const auto& [first, end] : rows.parts())
    damaged_rows_ += scan_events<Event>(*database_, *decoder_, first, end - 1, visit);
}

void WindowReader::read_spans_and_gpu_work() {
  Catalog& catalog = sink_->catalog();
  // The correlations of the calls that were read: work comes with its launch, however late it ran.
  Windows launched;
  scan<Span>(windows_, [&](const Span& span) {
    const SourceId source = catalog.source_of(span);
    if (!wants(source, time_taken_by(span))) return;
    sink_->add(span);
    if (catalog[span.site].kind == Kind::runtime && span.correlation != absent &&
        span.correlation < end_of_time_ns) {
      launched[source].insert({span.correlation, span.correlation + 1});
    }
  });

  // The totals of a whole trace count all its work.
  const bool counts_all = sink_->selection.steps == StepRange{};
  Windows searched;
  for (const auto& [source, windows] : windows_) {
    searched[source] = shifted(windows, 0, longest_queue_ns);
    if (counts_all) searched[source].insert(all_time);
  }
  scan<GpuEvent>(searched, [&](const GpuEvent& event) {
    const SourceId source = catalog.source_of(event);
    if (wants(source, time_taken_by(event)) ||
        (event.correlation < end_of_time_ns &&
         launched[source].overlaps({event.correlation, event.correlation}))) {
      sink_->add(event);
    } else if (counts_all) {
      catalog.sources[source].unread.add(catalog[event.site].kind, event.duration_ns);
    }
  });
}

void WindowReader::read_memory_of(SourceId source, const std::set<std::int64_t>& checkpoints_ns) {
  const auto events_in = [&]<class Event>(const Interval& time, Event) {
    Windows window;
    window[source].insert(time);
    std::vector<MemoryEvent> events;
    scan<Event>(window, [&](const Event& event) {
      if (sink_->catalog().source_of(event) == source &&
          window[source].overlaps(time_taken_by(event))) {
        events.push_back(event);
      }
    });
    // What stands in for a gap was written late.
    std::ranges::stable_sort(events, {}, &MemoryEvent::time_ns);
    return events;
  };
  MemoryWindows memory{*sink_};
  std::int64_t from_ns = start_of_time_ns;
  for (const Interval& window : memory_windows_.at(source).parts()) {
    const auto later = checkpoints_ns.lower_bound(window.start_ns);
    if (later != checkpoints_ns.begin() && *std::prev(later) >= from_ns) {
      from_ns = *std::prev(later) + 1;
      memory.jump_to(events_in({from_ns - 1, from_ns}, CheckpointEvent{}));
    }
    const std::vector<MemoryEvent> events = events_in({from_ns, window.end_ns}, MemoryEvent{});
    const auto first = std::ranges::lower_bound(events, window.start_ns, {}, &MemoryEvent::time_ns);
    std::for_each(events.begin(), first, [&](const auto& event) { memory.pass_over(event); });
    memory.open_window(window.start_ns);
    std::for_each(first, events.end(), [&](const auto& event) { memory.show(event); });
    from_ns = window.end_ns;
  }
}

void WindowReader::read_memory() {
  std::map<SourceId, std::set<std::int64_t>> checkpoints_ns;
  for (const RowRange& range : ranges_) {
    if (range.table == table_of<CheckpointEvent>.name)
      checkpoints_ns[range.source].insert(range.start_ns);
  }
  // Only a recording is sure to have the addresses that tell which blocks are live.
  Windows whole;
  for (const SourceId source : memory_windows_ | std::views::keys) {
    if (!sink_->catalog().sources[source].host.empty() &&
        sink_->catalog().sources[source].categories != Provenance::none) {
      read_memory_of(source, checkpoints_ns[source]);
    } else {
      whole[source].insert(all_time);
    }
  }
  scan<MemoryEvent>(whole, [&](const MemoryEvent& event) {
    if (whole.contains(sink_->catalog().source_of(event))) sink_->add(event);
  });
}

std::int64_t WindowReader::read() {
  read_spans_and_gpu_work();
  read_memory();
  EventTypes::for_each([this]<class Event>() {
    if constexpr (is_plain_detail<Event>) {
      scan<Event>(windows_, [this](const Event& event) {
        if (wants(sink_->catalog().source_of(event), time_taken_by(event))) sink_->add(event);
      });
    }
  });
  return damaged_rows_;
}

}  // namespace stepscope::trace
