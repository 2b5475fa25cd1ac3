#include "outline/tables/memory.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analyzer/metrics/host/machine.h"
#include "outline/tables/cells.h"

namespace stepscope::outline {
namespace {

using analyzer::Holding;
using analyzer::MemoryUse;

// Of the fullest device's peak. The host's memory is seldom the scarce one.
constexpr double least_detailed_share = 0.01;
constexpr double least_detailed_host_share = 0.5;
constexpr double least_shown_growth = 0.001;  // Of the peak, over all steps.

// The end of a path says most, and a narrow column would cut it off.
std::string last_parts(std::string_view path, char separator, int parts) {
  std::size_t start = path.size();
  for (; parts > 0 && start != 0 && start != std::string_view::npos; --parts)
    start = path.rfind(separator, start - 1);
  if (start == std::string_view::npos || parts > 0) return std::string{path};
  return "…" + std::string{path.substr(start)};
}

std::string short_module(const Holding& holding) { return last_parts(holding.module, '.', 3); }
std::string short_line(const Holding& holding) { return last_parts(holding.location, '/', 1); }

std::string at_peak_of(const MemoryUse& use) {
  return use.device.empty() ? "At the peak" : "At the peak of " + use.device;
}

std::string category_header(const MemoryUse& use, std::string_view header) {
  return fmt::format("{}{}", header, use.has_inferred_categories ? " (inferred)" : "");
}

Cell category_cell(const MemoryUse& use, trace::Category category) {
  return {fmt::format("{}{}", trace::name_of(category),
                      use.is_inferred(category) ? " (inferred)" : "")};
}

void add_totals(const MemoryUse& use, bool has_gaps, Table& table) {
  const std::int64_t peak_bytes = use.peak.total_bytes;
  table.rows.push_back({{use.device == "cpu" ? "all tensors" : "all in use"},
                        bytes(peak_bytes),
                        {},
                        bytes(peak_bytes)});
  if (const std::int64_t unseen = use.at_peak.unseen_bytes; unseen > 0)
    table.rows.push_back(
        {{has_gaps ? "of it from outside the detail" : "of it from before the trace"},
         bytes(unseen),
         share(unseen, peak_bytes),
         {}});
  if (use.peak_reserved_bytes) {
    table.rows.push_back({{"reserved by the allocator"},
                          bytes(use.peak.reserved_bytes),
                          {},
                          bytes(use.peak_reserved_bytes)});
  }
}

Table categories_table(const analyzer::RankReport& rank, const MemoryUse& use) {
  Table table{{use.device.empty() ? "Memory" : "Memory on " + use.device, "At the peak", "Share",
               "Own peak"}};
  for (std::size_t index = 0; index < use.peak.bytes.size() && use.has_categories; ++index) {
    if (use.peak_by_category[index] == 0) continue;
    table.rows.push_back(
        {category_cell(use, static_cast<trace::Category>(index)), bytes(use.peak.bytes[index]),
         share(use.peak.bytes[index], use.peak.total_bytes), bytes(use.peak_by_category[index])});
  }
  sort_by_first_figure(table);
  add_totals(use, !std::ranges::all_of(rank.steps, &trace::Step::has_detail), table);
  if (const auto peak = analyzer::peak_of_process(rank.host); peak && use.device == "cpu")
    table.rows.push_back({{"the whole process, resident"}, {}, {}, bytes(peak)});
  return table;
}

Table options_table(const MemoryUse& use) {
  Table table{{"To lower the peak" + (use.device.empty() ? "" : " of " + use.device), "Saves",
               "New peak", "Time a step"}};
  for (const analyzer::MemoryOption& option : use.options) {
    table.rows.push_back(
        {{.text = option.name, .full_text = option.fix + " Cost: " + option.cost + '.'},
         bytes(option.saving_bytes),
         bytes(option.peak_bytes),
         option.cost_ns_per_step == 0 ? Cell{"no more"} : time(option.cost_ns_per_step)});
  }
  return table;
}

Table batch_table(const MemoryUse& use) {
  Table table{{"Batch" + (use.device.empty() ? "" : " on " + use.device), "Size"}};
  if (!use.batch_factor) return table;
  table.rows.push_back({{"now"}, use.batch ? count(*use.batch) : Cell{"1x"}});
  table.rows.push_back({{"the largest that fits"},
                        use.largest_batch ? count(*use.largest_batch)
                                          : Cell{fmt::format("{:.2f}x", *use.batch_factor)}});
  return table;
}

// Empty unless memory grows.
Table growth_table(const analyzer::RankReport& rank, const MemoryUse& use) {
  Table table{{"Memory after step", "In use", "Its peak", "Reserved"}};
  const double growth =
      analyzer::share_of(use.growth_bytes_per_step.value_or(0), use.peak.total_bytes);
  if (growth * static_cast<double>(rank.steps.size()) < least_shown_growth) return table;
  constexpr std::size_t intervals = 3;
  const std::size_t last = use.periods.size() - 1;
  const std::size_t shown = std::min(intervals, last);
  for (std::size_t row = 0; row <= shown; ++row) {
    const analyzer::MemoryPeriod& period = use.periods[last * row / shown];
    if (!period.step) continue;
    table.rows.push_back({count(rank.steps[*period.step].number), bytes(period.end.total_bytes),
                          bytes(period.peak_bytes), bytes(period.end.reserved_bytes)});
  }
  return table;
}

Table groups_table(const MemoryUse& use, bool by_module) {
  Table table{{at_peak_of(use) + (by_module ? ", by module" : ", by line"), "Live", "Share",
               "Blocks", category_header(use, "Mostly")}};
  for (const Holding& group : by_module ? use.at_peak.by_module : use.at_peak.by_line) {
    table.rows.push_back({{.text = by_module ? short_module(group) : short_line(group),
                           .full_text = by_module ? group.module : group.location},
                          bytes(group.bytes),
                          share(group.bytes, use.peak.total_bytes),
                          count(group.blocks),
                          {std::string{trace::name_of(group.category)}}});
  }
  return table;
}

Table blocks_table(const MemoryUse& use) {
  Table table{{at_peak_of(use) + ", the largest blocks", "Size", category_header(use, "Category")}};
  const auto joined = [](std::vector<std::string> names) {
    std::erase(names, "");
    return names.empty() ? "-" : fmt::format("{}", fmt::join(names, " "));
  };
  for (const Holding& block : use.at_peak.largest_blocks) {
    const std::string place =
        block.module.empty() ? short_line(block) : "in " + short_module(block);
    table.rows.push_back({{.text = joined({block.op, place}),
                           .full_text = joined({block.op, block.module, block.location})},
                          bytes(block.bytes),
                          {std::string{trace::name_of(block.category)}}});
  }
  return table;
}

}  // namespace

std::vector<Table> memory_tables(const analyzer::RankReport& rank, std::size_t max_rows) {
  std::vector<Table> tables;
  for (const MemoryUse& use : rank.memory) {
    tables.push_back(categories_table(rank, use));
    const double size =
        analyzer::share_of(use.peak.total_bytes, rank.memory.front().peak.total_bytes);
    if (size < (use.device == "cpu" ? least_detailed_host_share : least_detailed_share)) continue;
    tables.push_back(options_table(use));
    tables.push_back(batch_table(use));
    for (const Table& table :
         {groups_table(use, true), groups_table(use, false), blocks_table(use)})
      tables.push_back(first_rows(table, max_rows / 2));
    tables.push_back(growth_table(rank, use));
  }
  return tables;
}

}  // namespace stepscope::outline
