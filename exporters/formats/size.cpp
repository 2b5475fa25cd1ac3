#include "exporters/formats/size.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "analyzer/units.h"

namespace stepscope::exporters {
namespace {

using trace::Catalog;

// A browser gives a page a few gigabytes, and a trace takes more than its file once it is parsed.
constexpr std::int64_t most_chrome_bytes = std::int64_t{1} << 30;
constexpr std::int64_t most_spreadsheet_rows = 1 << 20;

struct ExportSize {
  std::int64_t csv_rows = 0;
  std::int64_t chrome_bytes = 0;  // An estimate, before compression.
};

// What an event takes in a Chrome trace besides its texts, with its usual arrows and plots.
constexpr std::int64_t span_bytes = 200;
constexpr std::int64_t gpu_event_bytes = 410;
constexpr std::int64_t memory_event_bytes = 380;
constexpr std::int64_t step_bytes = 200;
constexpr std::int64_t counter_bytes = 170;
constexpr std::int64_t sample_bytes = 600;

std::int64_t text_bytes(const Catalog& catalog, const auto& event) {
  const trace::Site& site = catalog[event.site];
  const trace::Arguments& arguments = catalog[event.arguments];
  std::int64_t bytes = 0;
  for (const trace::TextId text :
       {site.name, site.file, arguments.shapes, arguments.dtypes, arguments.stack, arguments.extra})
    bytes += std::ssize(catalog[text]);
  return bytes;
}

ExportSize size_of(const Catalog& catalog, const trace::Span& span) {
  return {1, span_bytes + text_bytes(catalog, span) + std::ssize(catalog[span.module])};
}
ExportSize size_of(const Catalog& catalog, const trace::GpuEvent& event) {
  return {1, gpu_event_bytes + text_bytes(catalog, event)};
}
ExportSize size_of(const Catalog& /*catalog*/, const trace::MemoryEvent& /*event*/) {
  return {0, memory_event_bytes};
}
ExportSize size_of(const Catalog& /*catalog*/, const trace::Step& /*step*/) {
  return {1, step_bytes};
}
ExportSize size_of(const Catalog& /*catalog*/, const trace::StackSample& /*sample*/) {
  return {1, sample_bytes};
}
ExportSize size_of(const Catalog& /*catalog*/, const auto& /*counter_or_compile*/) {
  return {0, counter_bytes};
}

Interval time_of_steps(const trace::RankEvents& rank, trace::StepRange range) {
  if (range == trace::StepRange{}) return all_time;
  Interval time{end_of_time_ns, start_of_time_ns};
  for (const trace::Step& step : rank.steps) {
    if (range.contains(step.number))
      time = {std::min(time.start_ns, step.start_ns), std::max(time.end_ns, step.end_ns())};
  }
  return time;
}

ExportSize size_of(const FileContents& file) {
  ExportSize total;
  for (const trace::RankEvents* rank : file.ranks) {
    const Interval window = time_of_steps(*rank, file.steps);
    if (window.end_ns <= window.start_ns) continue;
    const auto add = [&](const auto& events) {
      for (const auto& event : events) {
        if (!window.contains(time_of(event))) continue;
        const ExportSize size = size_of(file.catalog, event);
        total = {total.csv_rows + size.csv_rows, total.chrome_bytes + size.chrome_bytes};
      }
    };
    for_each_array(add, *rank);
    if (file.detail == nullptr) continue;
    for (const trace::SourceId id : rank->sources) {
      DetailTypes::for_each([&]<class Event>() {
        for (const Chunk<Event>& chunk : file.detail->chunks<Event>(id)) {
          if (chunk.time.overlap_ns(window) > 0) add(file.detail->read(chunk));
        }
      });
    }
  }
  return total;
}

// Steps with detail from the middle of the run. They fill only part of the limit, since they
// differ.
std::string steps_that_fit(const FileContents& file, std::int64_t size, std::int64_t limit) {
  std::vector<std::int64_t> numbers;
  for (const trace::Step& step : file.ranks.front()->steps) {
    if (step.has_detail && file.steps.contains(step.number)) numbers.push_back(step.number);
  }
  std::ranges::sort(numbers);
  const auto count = static_cast<std::size_t>(analyzer::share_of(limit, size) / 2 *
                                              static_cast<double>(numbers.size()));
  if (count == 0) return "Choose fewer steps with --steps A:B";
  const std::size_t first = (numbers.size() - count) / 2;
  return fmt::format("A part such as --steps {}:{} fits", numbers[first],
                     numbers[first + count - 1]);
}

}  // namespace

std::optional<std::string> check_chrome_size(const FileContents& file) {
  const std::int64_t bytes = size_of(file).chrome_bytes;
  if (bytes <= most_chrome_bytes) return std::nullopt;
  return fmt::format(
      "will hold about {} of JSON, and Perfetto may run out of memory in a browser above {}. {}; "
      "`stepscope view` shows all of the trace",
      analyzer::format_bytes(bytes), analyzer::format_bytes(most_chrome_bytes),
      steps_that_fit(file, bytes, most_chrome_bytes));
}

std::optional<std::string> check_csv_size(const FileContents& file) {
  const std::int64_t rows = size_of(file).csv_rows + 1;
  if (rows <= most_spreadsheet_rows) return std::nullopt;
  return fmt::format(
      "will have {} rows, and a spreadsheet shows only {}. {}{}; `stepscope sql` can sum up all of "
      "the trace",
      analyzer::format_count(rows), analyzer::format_count(most_spreadsheet_rows),
      steps_that_fit(file, rows, most_spreadsheet_rows),
      file.ranks.size() > 1 ? ", and --rank N takes one rank" : "");
}

}  // namespace stepscope::exporters
