#include "trace/store/retention/detail_remover.h"

#include <algorithm>

#include "base/sort.h"
#include "trace/model/memory_gap.h"
#include "trace/store/row_decoder.h"

namespace stepscope::trace {
namespace {

using std::to_string;

template <class Event>
constexpr bool has_duration = requires(Event event) { event.duration_ns; };

template <class Event>
const std::string start_column = has_duration<Event> ? "start_ns" : "time_ns";
template <class Event>
const std::string end_column = has_duration<Event> ? "start_ns + duration_ns" : "time_ns";

std::string is_source(SourceId source) {
  return "source = " + to_string(static_cast<std::size_t>(source));
}

// A span may end where the gap does, but a moment there belongs to what follows.
template <class Event>
std::string lies_in(const Interval& gap) {
  return " AND " + start_column<Event> + " BETWEEN " + to_string(gap.start_ns) + " AND " +
         to_string(gap.end_ns - 1) + " AND " + end_column<Event> + " <= " + to_string(gap.end_ns);
}

}  // namespace

void DetailRemover::see(const MemoryEvent& event) {
  const auto device = static_cast<std::size_t>(event.device);
  if (device >= peaks_.size()) peaks_.resize(device + 1);
  if (event.total_bytes > peaks_[device].total_bytes)
    peaks_[device] = {event.total_bytes, event.time_ns};
}

bool DetailRemover::has_removed(SourceId source, const Interval& time) const {
  const auto removed = removed_.find(source);
  return removed != removed_.end() && removed->second.overlaps(time);
}

bool DetailRemover::has_removed_all(SourceId source, const Interval& time) const {
  const auto removed = removed_.find(source);
  return removed != removed_.end() && removed->second.gaps_in(time).empty();
}

void DetailRemover::see_row(SourceId source, const Interval& time) {
  const auto removed = removed_.find(source);
  if (removed == removed_.end() || time.end_ns > removed->second.parts().back().end_ns) return;
  if (const Interval* gap = removed->second.find(time)) refilled_[source].insert(*gap);
}

template <class Event>
std::vector<DetailRemover::Range> DetailRemover::ranges_in(SourceId source, const Interval& time) {
  Statement rows{*database_,
                 "SELECT id, first_row, last_row, row_count, start_ns, end_ns FROM row_range "
                 "WHERE start_ns < ? AND end_ns >= ? AND event_table = ? AND " +
                     is_source(source) + " ORDER BY first_row"};
  rows.bind(0, time.end_ns);
  rows.bind(1, time.start_ns);
  rows.bind(2, table_of<Event>.name);
  std::vector<Range> ranges;
  while (rows.next_row()) {
    ranges.push_back({rows.integer(0), rows.integer(1), rows.integer(2), rows.integer(3),
                      Interval{rows.integer(4), rows.integer(5)}});
  }
  return ranges;
}

// With a subquery, SQLite would list the rows first and then seek each, at several times the cost.
template <class Event>
std::string DetailRemover::rows_of(SourceId source, const Range& range) {
  std::string rows = " FROM " + std::string{table_of<Event>.name} + " WHERE rowid BETWEEN " +
                     to_string(range.first_row) + " AND " + to_string(range.last_row);
  if (range.row_count > range.last_row - range.first_row) return rows;
  const std::string owner = requires(Event event) { event.device; } ? "device" : "thread";
  Statement ids{*database_,
                "SELECT group_concat(id) FROM " + owner + " WHERE " + is_source(source)};
  ids.next_row();
  return rows.append(" AND " + owner + " IN (").append(ids.text(0)).append(")");
}

template <class Event>
std::int64_t DetailRemover::remove_rows(SourceId source, const Interval& gap,
                                        const std::string& condition) {
  std::int64_t removed = 0;
  for (const Range& range : ranges_in<Event>(source, gap)) {
    const std::string rows = rows_of<Event>(source, range);
    const std::string this_range = " WHERE id = " + to_string(range.id) + ';';
    const bool goes_whole = condition.empty() && range.lies_in(gap);
    std::string going = rows;
    if (!goes_whole) going.append(lies_in<Event>(gap)).append(condition);
    names_->release<Event>(going);
    database_->execute("DELETE" + going);
    const std::int64_t count = database_->query_integer("SELECT changes()");
    removed += count;
    if (count >= range.row_count) {
      database_->execute("DELETE FROM row_range" + this_range);
    } else if (count > 0) {
      database_->execute(
          std::string{"UPDATE row_range SET (first_row, last_row, row_count, "
                      "start_ns, end_ns) = (SELECT min(rowid), max(rowid), "}
              .append("count(*), min(" + start_column<Event> + "), max(")
              .append(end_column<Event> + ')')
              .append(rows + ')')
              .append(this_range));
    }
  }
  return removed;
}

std::int64_t DetailRemover::last_call_before(SourceId source, std::int64_t time_ns) {
  constexpr std::size_t most_searched = 16;
  std::vector<Range> ranges = ranges_in<Span>(source, {start_of_time_ns, time_ns});
  std::ranges::sort(ranges, std::greater{}, [](const Range& each) { return each.time.start_ns; });
  ranges.resize(std::min(ranges.size(), most_searched));
  std::int64_t correlation = 0;
  for (const Range& range : ranges) {
    const std::string calls = rows_of<Span>(source, range) +
                              " AND (SELECT kind FROM site WHERE id = span.site) = 'runtime'" +
                              " AND start_ns < " + to_string(time_ns);
    correlation =
        std::max(correlation, database_->query_integer("SELECT max(correlation)" + calls));
  }
  return correlation;
}

void DetailRemover::condense_memory(SourceId source, const Interval& gap,
                                    std::vector<MemoryEvent>& stand_ins) {
  const RowDecoder decoder = RowDecoder::verbatim();
  std::vector<MemoryEvent> events;
  for (const Range& range : ranges_in<MemoryEvent>(source, gap)) {
    std::string rows = rows_of<MemoryEvent>(source, range);
    if (!range.lies_in(gap)) rows += lies_in<MemoryEvent>(gap);
    database_->scan(column_names<MemoryEvent>(), rows,
                    [&](const ScannedRow& row) { decoder.decode(row, events.emplace_back()); });
  }
  // Earlier stand-ins were written late.
  sort_nearly_sorted(std::span{events}, [](const MemoryEvent& event) { return event.time_ns; });
  MemoryGap condensed{[&](const MemoryEvent& event) { stand_ins.push_back(event); }};
  for (std::size_t device = 0; device < peaks_.size(); ++device) {
    const auto& [total_bytes, time_ns] = peaks_[device];
    const bool goes = time_ns >= gap.start_ns && time_ns < gap.end_ns;
    condensed.know_peak(static_cast<DeviceId>(device), total_bytes - (goes ? 1 : 0));
  }
  for (const MemoryEvent& event : events) condensed.add(event);
  condensed.close(gap.end_ns - 1);
}

std::int64_t DetailRemover::remove(SourceId source, Interval time,
                                   std::vector<MemoryEvent>& stand_ins) {
  Coverage& removed = removed_[source];
  for (const Interval& fresh : removed.gaps_in(time)) {
    database_->execute("UPDATE step SET has_detail = 0 WHERE " + is_source(source) +
                       " AND start_ns >= " + to_string(fresh.start_ns) + " AND start_ns < " +
                       to_string(fresh.end_ns));
  }
  // Going over the neighbours again leaves one set of stand-ins for the whole gap.
  const Interval gap = removed.insert(time);
  condense_memory(source, gap, stand_ins);
  std::int64_t rows = remove_rows<MemoryEvent>(source, gap) + remove_rows<Span>(source, gap);
  remove_rows<CheckpointEvent>(source, gap);
  EventTypes::for_each([&]<class Event>() {
    if constexpr (is_plain_detail<Event>) rows += remove_rows<Event>(source, gap);
  });
  if (!ranges_in<GpuEvent>(source, gap).empty()) {
    // Work belongs to the step that launched it, however late it runs.
    rows += remove_rows<GpuEvent>(source, gap,
                                  " AND (correlation IS NULL OR correlation > " +
                                      to_string(last_call_before(source, gap.start_ns)) + ')');
  }
  return rows - std::ssize(stand_ins);
}

}  // namespace stepscope::trace
