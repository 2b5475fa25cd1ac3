#include "outline/tables/host.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "outline/tables/cells.h"

namespace stepscope::outline {
namespace {

using analyzer::MachineFigure;
using analyzer::PythonLine;

// A share of fewer samples is mostly chance.
constexpr std::int64_t fewest_samples = 10;

struct Shown {
  std::string_view name;
  std::string_view words;
  bool even_if_zero = false;
};

// The JSON report has the rest.
constexpr auto shown_figures = std::to_array<Shown>({
    {"cpu_time", "CPU time", true},
    {"workers_cpu_time", "CPU time of the workers"},
    {"run_queue_delay", "waiting for a core", true},
    {"quota_throttled_time", "held by the quota"},
    {"allowed_cores", "cores allowed"},
    {"cpu_quota", "cores of the quota"},
    {"own_memory", "own memory, without files"},
    {"workers_own_memory", "own memory of the workers"},
    {"memory_limit", "memory limit"},
    {"storage_read", "read from storage"},
    {"workers_storage_read", "read by the workers"},
    {"gpu_clock", "clock"},
    {"gpu_power", "power"},
    {"gpu_energy", "energy"},
    {"gpu_sm_activity", "SM activity", true},
    {"gpu_tensor_activity", "tensor activity", true},
    {"gpu_memory_activity", "memory activity", true},
});

Cell amount(double value, std::string_view unit) {
  // Beyond this a value is damage, and would not fit an integer.
  if (!(std::abs(value) < 1e18)) return {"-"};
  if (unit == "ns") return time(std::llround(value));
  if (unit == "bytes") return bytes(std::llround(value));
  const std::string number =
      value < 1000 ? fmt::format("{:.3g}", value) : fmt::format("{:.0f}", value);
  if (unit == "cores" || unit == "count") return {number, value};
  return {fmt::format("{}{}{}", number, unit == "%" ? "" : " ", unit), value};
}

Cell name_of(const PythonLine& line) {
  std::string text = line.location.substr(line.location.rfind('/') + 1);
  if (!line.function.empty()) text += "  " + line.function;
  if (!line.callee.empty()) text += (line.function.empty() ? "  " : " > ") + line.callee;
  return {.text = text, .full_text = line.location};
}

}  // namespace

Table python_table(const analyzer::RankReport& rank, std::size_t max_rows) {
  const analyzer::PythonTime& python = rank.host.python;
  if (python.samples < fewest_samples) return {};
  const std::int64_t steps = std::max<std::int64_t>(rank.steady_steps, 1);
  const std::int64_t whole_ns = sum_of(python.lines, &PythonLine::total_ns);
  Table table{{fmt::format("Python line, {}by {}", rank.steady_steps > 0 ? "a step, " : "",
                           analyzer::format_count(python.samples, "sample")),
               "Time", "Share", "In Python"}};
  const auto add = [&](Cell name, const PythonLine& line) {
    table.rows.push_back({std::move(name), time(line.total_ns / steps),
                          share(line.total_ns, whole_ns), time(line.python_ns / steps)});
  };
  PythonLine rest;
  for (const PythonLine& line : python.lines) {
    if (table.rows.size() + 1 < max_rows && !line.location.empty()) {
      add(name_of(line), line);
    } else {
      rest.total_ns += line.total_ns;
      rest.python_ns += line.python_ns;
    }
  }
  if (rest.total_ns > 0) add({"all other lines"}, rest);
  return table;
}

Table machine_table(const analyzer::RankReport& rank) {
  Table table{{"Machine", "Mean", "Lowest", "Highest"}};
  for (const auto& [name, words, even_if_zero] : shown_figures) {
    for (const MachineFigure& figure : rank.host.machine) {
      if (figure.name != name || (figure.highest == 0 && !even_if_zero)) continue;
      table.rows.push_back(
          {{fmt::format("{}{}{}{}", figure.device, figure.device.empty() ? "" : " ", words,
                        figure.is_per_step ? ", a step" : "")},
           amount(figure.mean, figure.unit),
           amount(figure.lowest, figure.unit),
           amount(figure.highest, figure.unit)});
    }
  }
  return table;
}

Table settings_table(const analyzer::RankReport& rank) {
  Table table{{"Setting", "Value"}};
  for (const analyzer::Setting& setting : rank.host.settings)
    table.rows.push_back({{.text = setting.name, .full_text = setting.location}, {setting.value}});
  return table;
}

}  // namespace stepscope::outline
