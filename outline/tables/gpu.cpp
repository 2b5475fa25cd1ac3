#include "outline/tables/gpu.h"

#include <fmt/format.h>

#include "outline/tables/cells.h"

namespace stepscope::outline {
namespace {

using analyzer::Roofline;

// "aten::mm 64x32 32x8", from [[64,32],[32,8],[]].
Cell operator_name(const Roofline::Point& point) {
  std::string text = point.name;
  char previous = '[';
  for (const char character : point.shapes) {
    const bool is_digit = character >= '0' && character <= '9';
    if (is_digit && previous == '[') text += ' ';
    if (is_digit && previous == ',') text += 'x';
    if (is_digit) text += character;
    previous = character;
  }
  return {.text = text, .full_text = point.name + ' ' + point.shapes};
}

Cell rate(std::optional<double> per_s, std::string_view unit) {
  if (per_s.value_or(0) == 0) return {"-"};
  return {analyzer::format_rate(*per_s, unit), per_s};
}

Cell limit(const Roofline::Point& point) {
  if (!point.share_of_limit) return {"-"};
  return {fmt::format("{} {}", analyzer::format_share(*point.share_of_limit),
                      point.is_memory_bound ? "mem" : trace::name_of(point.precision)),
          point.share_of_limit};
}

}  // namespace

Table roofline_table(const analyzer::RankReport& rank) {
  const Roofline& roofline = rank.roofline;
  const bool has_peaks = roofline.peak_bytes_per_s.has_value();
  Table table{{per_step("Operator and shapes", rank), "Time", "Arithmetic", "Memory"}};
  if (has_peaks) table.headers.emplace_back("Of peak");
  for (const Roofline::Point& point : roofline.points) {
    table.rows.push_back({operator_name(point),
                          time(point.total_ns / std::max<std::int64_t>(rank.steady_steps, 1)),
                          rate(point.flops_per_s(), "FLOP/s"), rate(point.bytes_per_s(), "B/s")});
    if (has_peaks) table.rows.back().push_back(limit(point));
  }
  return table;
}

Table streams_table(const analyzer::RankReport& rank) {
  Table table{{in_all("Stream", rank), "Launches", "Launch delay", "p95", "Queued", "At most"}};
  for (const analyzer::StreamQueue& queue : rank.streams) {
    const std::string stream = queue.stream == trace::absent ? "all" : std::to_string(queue.stream);
    table.rows.push_back({{fmt::format("{} on GPU {}", stream, queue.device)},
                          count(queue.launches),
                          time(queue.median_delay_ns),
                          time(queue.p95_delay_ns),
                          count(queue.median_depth),
                          count(queue.max_depth)});
  }
  return table;
}

}  // namespace stepscope::outline
