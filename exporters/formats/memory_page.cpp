// PyTorch's plot of memory by category, as a page with no script.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "analyzer/metrics/metrics.h"
#include "analyzer/units.h"
#include "base/error.h"
#include "exporters/formats/memory_levels.h"
#include "exporters/markup.h"

namespace stepscope::exporters {
namespace {

using analyzer::format_bytes;
using analyzer::MemorySample;
using analyzer::MemoryUse;
using trace::Category;

// PyTorch's, by category, so that its users can read the plot as they are used to.
constexpr std::array colors{"darkgreen", "goldenrod",  "black",     "mediumpurple",
                            "red",       "mediumblue", "royalblue", "grey"};
static_assert(colors.size() == trace::count_of<Category>);

constexpr double plot_width = 1000;
constexpr double plot_height = 480;

constexpr std::string_view head = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<style>
body { font: 15px system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em; }
h1, td { overflow-wrap: anywhere; }
h1 { font-size: 1.4em; }
h2 { font-size: 1.1em; }
svg { width: 100%; font-size: 13px; }
line { stroke: #ddd; }
path, i { opacity: 0.7; }
i { display: inline-block; width: 0.9em; height: 0.9em; margin-right: 0.5em; }
th, td { padding: 0.15em 1.5em 0.15em 0; text-align: left; }
.bytes { text-align: right; white-space: nowrap; }
</style>
)";

// 1, 2 or 5 times a power of ten, so that about six ticks fit.
double tick_spacing(double extent) {
  const double rough = extent / 8;
  const double power = std::pow(10, std::floor(std::log10(rough)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= rough) return factor * power;
  }
  return 10 * power;
}

void write_axes(double extent_ms, double extent_bytes, Output& out) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  double extent = extent_bytes;
  for (; extent >= 1024 && unit + 1 < units.size(); ++unit) extent /= 1024;

  const double level_spacing = tick_spacing(extent);
  for (int tick = 0; tick * level_spacing <= extent; ++tick) {
    out << fmt::format(R"(<line x2="{0}" y1="{1:.1f}" y2="{1:.1f}"/>)"
                       R"(<text x="-8" y="{1:.1f}" dy="4" text-anchor="end">{2:g}</text>)",
                       plot_width, plot_height * (1 - tick * level_spacing / extent),
                       tick * level_spacing);
  }
  const double time_spacing = tick_spacing(extent_ms);
  for (int tick = 0; tick * time_spacing <= extent_ms; ++tick) {
    out << fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:.10g}</text>)",
                       plot_width * tick * time_spacing / extent_ms, plot_height + 20,
                       tick * time_spacing);
  }
  out << fmt::format(R"svg(<text x="{}" y="{}" text-anchor="middle">Time (ms)</text>)svg"
                     R"svg(<text transform="rotate(-90)" x="{}" y="-52" text-anchor="middle">)svg"
                     "Memory ({})</text>\n",
                     plot_width / 2, plot_height + 44, -plot_height / 2, units.at(unit));
}

void write_plot(const MemoryUse& use, Output& out) {
  const std::int64_t start_ns = use.curve.front().time_ns;
  // A margin shows the last level, and keeps the peak off the edge.
  const double extent_ns =
      1.01 * static_cast<double>(std::max<std::int64_t>(use.curve.back().time_ns - start_ns, 1));
  const double extent_bytes =
      1.05 * static_cast<double>(std::max<std::int64_t>(use.peak.total_bytes, 1));
  out << fmt::format(
      R"(<svg viewBox="-70 -10 {} {}" role="img" aria-label="Memory by category over time">)",
      plot_width + 100, plot_height + 64);
  write_axes(extent_ns / 1e6, extent_bytes, out);

  const auto x_of = [&](const MemorySample& level) {
    return plot_width * static_cast<double>(level.time_ns - start_ns) / extent_ns;
  };
  const auto y_of = [&](const MemorySample& level, std::size_t layers) {
    const double bytes = std::accumulate(level.bytes.begin(), level.bytes.begin() + layers, 0.0);
    return plot_height * (1 - bytes / extent_bytes);
  };
  for (std::size_t layer = 0; layer < colors.size(); ++layer) {
    if (use.peak_by_category[layer] <= 0) continue;
    out << fmt::format(R"(<path fill="{}" d="M0 {})", colors.at(layer), plot_height);
    for (const MemorySample& level : use.curve)
      out << fmt::format("H{:.2f}V{:.1f}", x_of(level), y_of(level, layer + 1));
    out << fmt::format("H{}", plot_width);
    for (const MemorySample& level : use.curve | std::views::reverse)
      out << fmt::format("V{:.1f}H{:.2f}", y_of(level, layer), x_of(level));
    out << "Z\"/>\n";
  }
  out << "</svg>\n";
}

std::string bytes_cell(std::int64_t bytes) {
  return "<td class=\"bytes\">" + format_bytes(bytes) + "</td>";
}

void write_legend(const MemoryUse& use, Output& out) {
  out << R"(<table><tr><th>Category</th><th class="bytes">At the peak</th>)"
      << R"(<th class="bytes">Its own peak</th></tr>)";
  for (std::size_t layer = 0; layer < colors.size(); ++layer) {
    out << "\n<tr><td><i style=\"background: " << colors.at(layer) << "\"></i>"
        << name_of(static_cast<Category>(layer)) << "</td>" << bytes_cell(use.peak.bytes[layer])
        << bytes_cell(use.peak_by_category[layer]) << "</tr>";
  }
  out << "</table>\n";
  if (use.has_inferred_categories) out << "<p>The categories are inferred.</p>\n";
}

void write_largest_blocks(const std::vector<analyzer::Holding>& blocks, Output& out) {
  if (blocks.empty()) return;
  out << R"(<h2>The largest blocks at the peak</h2><table><tr><th class="bytes">Size</th>)"
      << "<th>Category</th><th>Operator</th><th>Module</th><th>Line</th></tr>";
  for (const analyzer::Holding& block : blocks) {
    out << "\n<tr>" << bytes_cell(block.bytes) << "<td>" << name_of(block.category) << "</td><td>"
        << as_markup(block.op) << "</td><td>" << as_markup(block.module) << "</td><td>"
        << as_markup(block.location) << "</td></tr>";
  }
  out << "</table>\n";
}

}  // namespace

void write_memory_html(const RankPieces& rank, const ExportContext& context, Output& out) {
  const std::string device = chosen_device(rank, context);
  const std::vector<MemoryUse> uses = analyzer::memory_use(rank.summary());
  const auto found = std::ranges::find(uses, device, &MemoryUse::device);
  if (found == uses.end()) throw Error{context.title, "there are no memory events in those steps"};
  const MemoryUse& use = *found;
  const std::string title =
      as_markup(fmt::format("Memory{}{} in {}, rank {}", use.device.empty() ? "" : " of ",
                            use.device, context.title, rank.summary().events.rank));
  out << head << "<title>" << title << " · stepscope</title>\n</head>\n<body>\n<h1>" << title
      << "</h1>\n<p>Max memory allocated: " << format_bytes(use.peak.total_bytes);
  if (use.peak_reserved_bytes)
    out << "<br>Max memory reserved: " << format_bytes(*use.peak_reserved_bytes);
  out << "</p>\n";
  write_plot(use, out);
  write_legend(use, out);
  write_largest_blocks(use.at_peak.largest_blocks, out);
  out << "</body>\n</html>\n";
}

}  // namespace stepscope::exporters
