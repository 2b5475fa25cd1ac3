#include "trace/store/retention/series_thinner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "trace/store/retention/age_cell.h"

namespace stepscope::trace {
namespace {

using std::to_string;

// More would keep the recorder from its spools.
constexpr std::int64_t most_rows_at_once = 1 << 16;
constexpr std::size_t rows_per_statement = 1000;
// At first, the oldest cell holds about so many values of each counter.
constexpr std::int64_t values_per_cell = 32;
// A process whose counters have not changed for so long has ended.
constexpr std::int64_t longest_silence_ns = 60'000'000'000;

constexpr const char* counters_message =
    "to fit the size limit, counters keep fewer values the older they are";
constexpr const char* compiles_message =
    "to fit the size limit, only the first and the latest compiles and graph breaks are kept";

using Series = std::tuple<SourceId, std::int64_t, std::int64_t>;  // With its name and its GPU.

struct Sample {
  std::int64_t row;
  std::int64_t unix_ns;
  Series series;
  double value;
};

std::vector<Sample> read_samples(Database& database, const Catalog& catalog,
                                 const std::string& which) {
  std::vector<Sample> samples;
  for (Statement rows{
           database,
           "SELECT rowid, time_ns, thread, name, value, ifnull(gpu, -1) FROM counter_sample " +
               which};
       rows.next_row();) {
    const SourceId source = catalog.threads[static_cast<ThreadId>(rows.integer(2))].source;
    samples.push_back({rows.integer(0),
                       catalog.sources[source].clock_base_ns + rows.integer(1),
                       {source, rows.integer(3), rows.integer(5)},
                       rows.is_null(4) ? NAN : rows.real(4)});
  }
  return samples;
}

std::int64_t count_series(const std::vector<Sample>& samples) {
  std::set<Series> series;
  for (const Sample& sample : samples) series.insert(sample.series);
  return std::ssize(series);
}

std::vector<std::int64_t> spare_rows(const std::vector<Sample>& samples, const AgeCells& grid) {
  struct Cell {
    const Sample* lowest = nullptr;
    const Sample* highest = nullptr;
    const Sample* first_nan = nullptr;
  };
  std::map<std::pair<Series, std::int64_t>, Cell> cells;
  const auto cell_of = [&](const Sample& sample) -> Cell& {
    return cells[{sample.series, grid.of(sample.unix_ns)}];
  };
  for (const Sample& sample : samples) {
    auto& [lowest, highest, first_nan] = cell_of(sample);
    if (std::isnan(sample.value)) {
      if (first_nan == nullptr) first_nan = &sample;
      continue;
    }
    if (lowest == nullptr || sample.value < lowest->value) lowest = &sample;
    if (highest == nullptr || sample.value >= highest->value) highest = &sample;
  }
  std::vector<std::int64_t> rows;
  for (const Sample& sample : samples) {
    const auto& [lowest, highest, first_nan] = cell_of(sample);
    if (&sample != lowest && &sample != highest && &sample != first_nan) rows.push_back(sample.row);
  }
  return rows;
}

// For more series than can each keep a history. The processes that ended first go, until the rest
// have room for a few values of each age.
std::vector<std::int64_t> spare_in_crowd(const std::vector<Sample>& samples, std::int64_t now_ns) {
  const std::size_t wanted = samples.size() / 8 + 2;
  std::map<SourceId, std::vector<const Sample*>> by_source;
  for (const Sample& sample : samples)
    by_source[std::get<SourceId>(sample.series)].push_back(&sample);
  std::multimap<std::int64_t, SourceId> by_end;
  for (const auto& [source, own] : by_source) by_end.emplace(own.back()->unix_ns, source);
  std::vector<std::int64_t> rows;
  for (const auto& [end_ns, source] : by_end) {
    if (rows.size() >= wanted || end_ns > now_ns - longest_silence_ns) break;
    for (const Sample* sample : by_source[source]) rows.push_back(sample->row);
  }
  for (int halvings = 0; rows.size() < wanted && halvings <= AgeCells::most_halvings; ++halvings)
    rows = spare_rows(samples, {.now_ns = now_ns, .halvings = halvings});
  if (rows.size() >= wanted) return rows;
  rows.clear();
  for (const Sample& sample : samples | std::views::take(wanted)) rows.push_back(sample.row);
  return rows;
}

}  // namespace

template <class Event>
std::int64_t SeriesThinner::remove(const std::string& rows, std::string_view message) {
  std::int64_t removed = 0;
  for (Statement threads{*database_, "SELECT thread, count(*)" + rows + " GROUP BY 1"};
       threads.next_row();) {
    const SourceId source = catalog_->threads[static_cast<ThreadId>(threads.integer(0))].source;
    removed += threads.integer(1);
    if (message.empty()) continue;
    catalog_->sources[source].note(std::is_same_v<Event, Compile> ? HealthCause::compiles_thinned
                                                                  : HealthCause::counters_thinned,
                                   threads.integer(1), message);
  }
  names_->release<Event>(rows);
  database_->execute("DELETE" + rows);
  return removed;
}

std::int64_t SeriesThinner::thin_counters(Whose whose, std::int64_t rows) {
  const bool is_machine = whose == Whose::machine;
  Sweep& sweep = sweeps_.at(static_cast<std::size_t>(whose));
  const auto read = [&](const std::string& which) {
    return read_samples(*database_, *catalog_,
                        (is_machine ? "WHERE unit <> 0 " : "WHERE unit = 0 ") + which);
  };
  const std::vector<Sample> samples = read("AND rowid > " + to_string(sweep.last_row) +
                                           " ORDER BY rowid LIMIT " + to_string(most_rows_at_once));
  const std::int64_t now_ns = read("ORDER BY rowid DESC LIMIT 1").at(0).unix_ns;
  const std::int64_t resolution =
      rows / std::max<std::int64_t>(count_series(samples), 1) / values_per_cell >> sweep.widenings;
  std::vector<std::int64_t> spare;
  if (resolution > 0) {
    spare = spare_rows(samples, {now_ns, resolution});
  } else if (is_machine) {
    spare = spare_in_crowd(samples, now_ns);
  } else {
    // There are too many counters for each to keep a history, so the oldest values go.
    for (const Sample& sample :
         read("ORDER BY rowid LIMIT " + to_string(std::min(rows / 8 + 1, most_rows_at_once)))) {
      spare.push_back(sample.row);
    }
  }
  // The trace's times may count from the first reading.
  if (is_machine && sweep.last_row == 0) std::erase(spare, samples.front().row);
  for (std::size_t first = 0; first < spare.size(); first += rows_per_statement) {
    std::string which = " FROM counter_sample WHERE rowid IN (";
    for (std::size_t at = first; at < std::min(first + rows_per_statement, spare.size()); ++at)
      which += to_string(spare[at]) + ',';
    which.back() = ')';
    remove<CounterSample>(which, is_machine ? "" : counters_message);
  }

  sweep.removed += std::ssize(spare);
  if (std::ssize(samples) == most_rows_at_once) {
    sweep.last_row = samples.back().row;
  } else {
    if (sweep.removed <= rows / 16 && resolution > 0) ++sweep.widenings;
    sweep.last_row = sweep.removed = 0;
  }
  return std::ssize(spare);
}

std::int64_t SeriesThinner::thin_compiles(std::int64_t rows) {
  return remove<Compile>(
      " FROM compile WHERE rowid IN (SELECT rowid FROM compile ORDER BY rowid LIMIT " +
          to_string(std::min(rows / 4 + 1, most_rows_at_once)) + " OFFSET " + to_string(rows / 4) +
          ')',
      compiles_message);
}

}  // namespace stepscope::trace
