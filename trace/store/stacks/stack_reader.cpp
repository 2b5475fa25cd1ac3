#include "trace/store/stacks/stack_reader.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "trace/store/event_scan.h"
#include "trace/store/sampling/window_reader.h"
#include "trace/store/stacks/stack_fold.h"

namespace stepscope::trace {
namespace {

using Limits = std::numeric_limits<std::int64_t>;

constexpr std::int64_t folded_cells = 32;
constexpr std::int64_t spread_places = 8;
constexpr std::size_t slowest_steps = 24;
constexpr std::int64_t rows_per_block = 1 << 16;

std::int64_t part_of(std::int64_t amount, std::int64_t part_ns, std::int64_t whole_ns) {
  return std::llround(static_cast<long double>(amount) * part_ns / whole_ns);
}

// A single reading tells only of its own moment, and belongs wholly to the time that has that.
void add_part(const StackSample& sample, const Interval& window, Sink& sink) {
  const std::int64_t part_ns = window.overlap_ns(interval_of(sample));
  if (sample.count <= 1 || part_ns == sample.duration_ns) {
    if (window.contains(sample.start_ns)) sink.add(sample);
    return;
  }
  StackSample part = sample;
  part.start_ns = std::max(sample.start_ns, window.start_ns);
  part.duration_ns = part_ns;
  for (std::int64_t* amount : {&part.weight_ns, &part.count, &part.growth_bytes})
    *amount = part_of(*amount, part_ns, sample.duration_ns);
  sink.add(part);
}

}  // namespace

void StackReader::scan(std::int64_t first_row, std::int64_t last_row, const Visit& visit) {
  damaged_rows_ += scan_events<StackSample>(*database_, *decoder_, first_row, last_row, visit);
}

Interval StackReader::unix_time_of(const auto& event) const {
  const Catalog& catalog = sink_->catalog();
  const std::int64_t base_ns = catalog.sources[catalog.source_of(event)].clock_base_ns;
  // A damaged time may be so late that the sum of two others would overflow.
  const std::int64_t start_ns = std::min(base_ns + event.start_ns, end_of_time_ns / 2);
  return {start_ns, start_ns + event.duration_ns};
}

Interval StackReader::unix_time_of_row(const char* order, std::int64_t place) {
  Statement rows{*database_, "SELECT " + column_names<StackSample>() +
                                 " FROM stack_sample ORDER BY rowid " + order +
                                 " LIMIT -1 OFFSET " + std::to_string(place)};
  for (StackSample sample; rows.next_row();) {
    if (decoder_->decode(rows, sample) && is_sound(sample)) return unix_time_of(sample);
  }
  return {};
}

Coverage StackReader::choose_whole_times(Interval run, std::int64_t budget_ns,
                                         std::span<const Step> steps) const {
  const Selection& selection = sink_->selection;
  const std::int64_t quarter_ns = budget_ns / 4;
  Coverage whole;
  std::map<std::int64_t, Interval> by_number;  // As on the slowest rank.
  Interval selected{end_of_time_ns, start_of_time_ns};
  for (const Step& step : steps) {
    if (!selection.steps.contains(step.number)) continue;
    const Interval time = unix_time_of(step);
    selected = {std::min(selected.start_ns, time.start_ns), std::max(selected.end_ns, time.end_ns)};
    if (step.number == selection.focus)
      whole.insert({time.start_ns - quarter_ns / 4, time.start_ns + quarter_ns});
    const auto by_length = [](const auto& each) { return each.second.duration_ns(); };
    if (step.duration_ns > quarter_ns || is_estimated(step)) continue;
    Interval& known = by_number[step.number];
    if (time.duration_ns() > known.duration_ns()) known = time;
    if (by_number.size() > slowest_steps)
      by_number.erase(std::ranges::min_element(by_number, {}, by_length));
  }
  // Whatever ended the job comes after its last step.
  if (selection.steps == StepRange{}) whole.insert({run.end_ns - quarter_ns / 2, end_of_time_ns});
  if (selected.start_ns < selected.end_ns) run = selected;
  if (run.duration_ns() <= budget_ns) {
    whole.insert(run);
    return whole;
  }

  whole.insert({run.start_ns, run.start_ns + quarter_ns});
  whole.insert({run.end_ns - quarter_ns, run.end_ns});
  for (std::int64_t place = 1; place <= spread_places; ++place) {
    const std::int64_t start_ns = run.start_ns + run.duration_ns() / (spread_places + 1) * place;
    whole.insert({start_ns, start_ns + quarter_ns / spread_places + 1});
  }
  std::vector<Interval> slowest;
  slowest.reserve(by_number.size());
  for (const auto& [number, time] : by_number) slowest.push_back(time);
  std::ranges::sort(slowest, std::greater{}, &Interval::duration_ns);
  for (std::int64_t room_ns = quarter_ns; const Interval& time : slowest) {
    if ((room_ns -= time.duration_ns()) < 0) break;
    whole.insert(time);
  }
  return whole;
}

std::int64_t StackReader::read_sample(std::span<const Step> steps) {
  const std::int64_t rows = database_->query_integer("SELECT count(*) FROM stack_sample");
  if (rows <= most_whole_rows * 3 / 2) {
    scan(Limits::min(), Limits::max(), [this](const StackSample& sample) { sink_->add(sample); });
    return damaged_rows_;
  }
  const std::int64_t end_ns = unix_time_of_row("DESC", 0).end_ns;
  const Interval run{std::min(unix_time_of_row("ASC", 0).start_ns, end_ns), end_ns};
  // Rows are densest at the end if the old ones were folded, and before it if the job hung.
  const std::int64_t budget_ns =
      std::clamp<std::int64_t>(end_ns - unix_time_of_row("DESC", most_whole_rows).end_ns, 0,
                               run.duration_ns() / rows * most_whole_rows);
  const Coverage whole = choose_whole_times(run, budget_ns, steps);
  const std::int64_t cell_ns = run.duration_ns() / folded_cells + 1;

  StackFold fold;
  std::map<SourceId, std::int64_t> folded_rows;
  Catalog& catalog = sink_->catalog();
  scan(Limits::min(), Limits::max(), [&](const StackSample& sample) {
    const Interval time = unix_time_of(sample);
    const auto next = std::ranges::upper_bound(whole.parts(), time.start_ns, {}, &Interval::end_ns);
    if (next != whole.parts().end() && next->start_ns < time.end_ns) {
      sink_->add(sample);
      return;
    }
    const std::int64_t cell =
        std::clamp<std::int64_t>((time.start_ns - run.start_ns) / cell_ns, 0, folded_cells);
    // Both rise with time, so their sum changes wherever one does.
    fold.add({sample, cell + (next - whole.parts().begin())});
    ++folded_rows[catalog.source_of(sample)];
  });
  for (const auto& [sample, cell] : std::move(fold).finish()) {
    sink_->add(sample);
    --folded_rows[catalog.source_of(sample)];
  }
  for (const auto& [source, count] : folded_rows) {
    catalog.sources[source].note(HealthCause::stacks_folded, count,
                                 "the samples of stacks are so many that most were added up over "
                                 "stretches of time as they were read");
  }
  return damaged_rows_;
}

std::int64_t StackReader::read_excerpt(const WindowReader& windows) {
  const Catalog& catalog = sink_->catalog();
  std::int64_t start_ns = end_of_time_ns;
  for (const SourceId source : decoder_->ids<SourceId>()) {
    if (const auto parts = windows.of(source).parts(); !parts.empty())
      start_ns = std::min(start_ns, catalog.sources[source].clock_base_ns + parts[0].start_ns);
  }
  std::vector<StackSample> found;
  bool may_find_more = true;
  const auto visit = [&](const StackSample& sample) {
    may_find_more |= unix_time_of(sample).end_ns >= start_ns;
    if (windows.of(catalog.source_of(sample)).overlaps(interval_of(sample)))
      found.push_back(sample);
  };
  if (std::ranges::none_of(catalog.sources, &Source::is_being_recorded)) {
    scan(Limits::min(), Limits::max(), visit);
  } else {
    // A recorder writes each row soon after its end, and wants a window from near the table's end.
    for (std::int64_t last_row = database_->query_integer("SELECT max(rowid) FROM stack_sample");
         std::exchange(may_find_more, false) && last_row > 0;) {
      const std::int64_t before_row = database_->query_integer(
          "SELECT rowid FROM stack_sample WHERE rowid <= " + std::to_string(last_row) +
          " ORDER BY rowid DESC LIMIT 1 OFFSET " + std::to_string(rows_per_block));
      scan(before_row + 1, last_row, visit);
      last_row = before_row;
    }
  }
  std::ranges::stable_sort(found, {},
                           [this](const auto& each) { return unix_time_of(each).start_ns; });
  for (const StackSample& sample : found) {
    const Coverage& own = windows.of(catalog.source_of(sample));
    for (const Interval& window : own.parts_in({sample.start_ns, sample.end_ns() + 1}))
      add_part(sample, window, *sink_);
  }
  return damaged_rows_;
}

}  // namespace stepscope::trace
