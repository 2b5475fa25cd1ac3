#include <fmt/format.h>

#include "analyzer/metrics/compiles.h"
#include "outline/tables/cells.h"
#include "outline/tables/critical_path.h"
#include "outline/tables/explained_step.h"
#include "outline/tables/gpu.h"
#include "outline/tables/host.h"
#include "outline/tables/memory.h"
#include "outline/tables/owners.h"
#include "outline/tables/totals.h"

namespace stepscope::outline {
namespace {

using analyzer::RankReport;

Table devices_table(const RankReport& rank) {
  Table table{{in_all("GPU", rank), "Busy", "Share", "Span", "Communication", "Exposed"}};
  for (const analyzer::DeviceUse& device : rank.devices) {
    const auto communication = [&](std::int64_t ns) {
      return time(device.communication_ns > 0 ? std::optional{ns} : std::nullopt);
    };
    const std::int64_t captured_ns = device.span_ns - device.uncaptured_ns;
    table.rows.push_back({{fmt::format("{} {}", device.id, device.name)},
                          time(device.busy_ns),
                          share(device.busy_ns, captured_ns),
                          time(captured_ns),
                          communication(device.communication_ns),
                          communication(device.exposed_communication_ns)});
  }
  return without_empty_columns(std::move(table));
}

Table compiles_table(const RankReport& rank) {
  Table table{{"Compiled function, in all", "Time", "Recompiles", "Limit", "Breaks"}};
  for (const analyzer::CompiledFunction& compiled : rank.compiles) {
    const std::string_view location = compiled.location;
    const std::string_view file_and_line = location.substr(location.rfind('/') + 1);
    table.rows.push_back(
        {{.text = fmt::format("{}  {}", compiled.function, file_and_line),
          .full_text = compiled.location},
         time(analyzer::if_told(compiled.total_ns)),
         figure(analyzer::if_told(compiled.recompiles), analyzer::format_count),
         {compiled.limit_hit ? "hit" : "-"},
         figure(analyzer::if_told(compiled.graph_breaks), analyzer::format_count)});
  }
  sort_by_first_figure(table);
  return table;
}

Table compile_causes_table(const RankReport& rank) {
  Table table{{"Cause of recompiles and breaks, in all", "Times", "Kind"}};
  for (const analyzer::CompiledFunction& compiled : rank.compiles) {
    const auto add = [&](const auto& cause, std::string_view kind) {
      table.rows.push_back({{fmt::format("{}: {}", compiled.function, cause.text)},
                            count(cause.count),
                            {std::string{kind}}});
    };
    for (const auto& reason : compiled.reasons) {
      if (!reason.text.empty()) add(reason, trace::name_of(reason.kind));
    }
    for (const auto& obstacle : compiled.obstacles) add(obstacle, trace::name_of(obstacle.action));
  }
  sort_by_first_figure(table);
  return table;
}

}  // namespace

std::vector<Table> rank_tables(const RankReport& rank, std::size_t max_rows) {
  std::vector<Table> tables{
      explained_step_table(rank, max_rows / 2),
      critical_path_table(rank, max_rows / 2),
      devices_table(rank),
      first_rows(streams_table(rank), max_rows / 4),
      phases_table(rank),
      first_rows(modules_table(rank), max_rows / 2),
      lines_table(rank, max_rows / 2),
      python_table(rank, max_rows),
      first_rows(kernels_table(rank), max_rows),
      first_rows(roofline_table(rank), max_rows / 2),
      first_rows(operators_table(rank), max_rows),
      first_rows(gpu_calls_table(rank), max_rows / 2),
      first_rows(compiles_table(rank), max_rows),
      first_rows(compile_causes_table(rank), max_rows),
  };
  for (Table& table : memory_tables(rank, max_rows)) tables.push_back(std::move(table));
  tables.push_back(machine_table(rank));
  tables.push_back(first_rows(settings_table(rank), max_rows));
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

}  // namespace stepscope::outline
